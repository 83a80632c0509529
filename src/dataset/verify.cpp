// Dataset::verify().

#include "base/errors.h"
#include "codec/decoder.h"
#include "codec/jpeg/turbo.h"
#include "dataset/dataset_impl.h"
#include "dataset/scan.h"
#include "record/layers.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

void verify_picture(const RecordView& view, const RecordView::Entry& entry, Decoder& decoder) {
  const ImageShape& shape = decoder.open(entry.payload, entry.seek_index);
  const Size wanted = LayerScale::of(*entry.field).of_size({view.width, view.height});
  if (view.width != 0 && !is_camera(*entry.field) &&
      Size{shape.upright_width(), shape.upright_height()} != wanted)
    throw BadData("its stored size is not its image's; pack the dataset again");
  if (decoder.jpeg() == nullptr) return decoder.check();
  if (entry.seek_index.empty()) return check_with_libjpeg(entry.payload.front());
  const Sampling sampling = decoder.sampling(8);
  decoder.decode(sampling, {0, 0, sampling.width, sampling.height});
}

void verify_record(const RecordView& view, const Schema& schema, Decoder& decoder) {
  check_record(view.to_record(true), schema);
  for (const RecordView::Entry& entry : view.entries) {
    if (is_picture(*entry.field)) verify_picture(view, entry, decoder);
  }
}

}  // namespace

std::size_t Dataset::verify(const WarningHandler& report) const {
  std::size_t faults = 0;
  const auto check = [&](const auto& work) {
    try {
      work();
    } catch (const BadData& error) {
      ++faults;
      warn(report, error.what());
    }
  };
  for (const Part& part : impl_->parts_) {
    check([&] { in_file(part.path, [&] { part.reader->verify_tables(); }); });
  }

  RecordBuffer buffer;
  buffer.confirm = true;
  Decoder decoder;
  const auto check_view = [&](const RecordView& view) { verify_record(view, schema(), decoder); };
  Scan scan(*this);
  for (std::size_t index = 0; index < size(); ++index)
    check([&] { impl_->with_record(scan.visit(index), buffer, check_view); });
  return faults;
}

}  // namespace stoker
