#include "batch/opening.h"

#include "base/bytes.h"
#include "base/errors.h"
#include "image/annotations.h"
#include "record/original_size.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

void take_original_size(const RecordView& view, WorkingSample& sample) {
  for (const RecordView::Entry& entry : view.entries) {
    if (!is_original_size(*entry.field)) continue;
    ByteReader in(entry.payload.front());
    const Size size{in.read<int>(), in.read<int>()};
    check_image_size(size.width, size.height);
    sample.set_original_size(size);
  }
}

bool ignores_a_turn(WorkingSample& sample) {
  return !sample.settings().decode.apply_exif &&
         sample.renderer().decoder().shape().orientation != 1;
}

void take_annotations(const RecordView& view, const BatchSpec& spec, WorkingSample& sample) {
  const PipelineSettings& settings = spec.settings();
  Record& record = sample.record();
  const RecordView::Entry* stored = view.find(fields::kSegmentation);
  const Field* in_tiles = spec.has_images && stored != nullptr && !stored->payload.is_in_memory()
                              ? stored->field
                              : nullptr;
  record = view.to_record_of([&](const Field& field) {
    return !is_picture(field) && &field != in_tiles &&
           (spec.needs_masks || field.name != fields::kMasks);
  });
  if (in_tiles != nullptr) sample.take_segmentation(MaskTiles(stored->payload));
  if (spec.has_images) {
    record.width = sample.width();
    record.height = sample.height();
    if ((record.has(fields::kBoxes) || stored != nullptr) && ignores_a_turn(sample))
      throw BadData("its annotations are for the upright image; turn apply_exif on");
  }
  // The steps and the collation trust these shapes, and a checksum does not vouch for the writer.
  for (const RecordView::Entry& entry : view.entries) {
    const Field& field = *entry.field;
    if ((field.per_box || field.type == FieldType::Masks) && record.has(field.name))
      check_field_of(record, field, settings.schema);
  }
  if (Mask* classes = segmentation_of(record); classes != nullptr && settings.segmentation_map)
    *classes = settings.segmentation_map->apply(*classes, settings.masks.segmentation_fill);
}

}  // namespace

void open_sample(const RecordView& view, const BatchSpec& spec, WorkingSample& sample) {
  if (spec.has_images) {
    sample.open(spec.settings(), [&view](const PictureSettings& picture, PlannedImage& source) {
      const RecordView::Entry* entry = view.find(picture.name);
      if (entry == nullptr) throw BadData("a picture of it is missing; pack the dataset again");
      source.open(entry->payload, entry->seek_index, picture.format);
    });
    take_original_size(view, sample);
  } else if (spec.settings().whole_records) {
    sample.start({1, 1}, spec.settings());
  }
  if (spec.needs_records) take_annotations(view, spec, sample);
}

}  // namespace stoker
