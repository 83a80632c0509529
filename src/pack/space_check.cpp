#include "pack/space_check.h"

#include "base/wording.h"
#include "pack/record_encoder.h"
#include "text/figures.h"

namespace stoker {

void check_space(const SequenceSource& source, const Schema& schema, const WriterOptions& options) {
  constexpr std::uint64_t kLarge = 1 << 30;
  Schema pictures;
  std::ranges::copy_if(schema.fields, std::back_inserter(pictures.fields),
                       [](const Field& field) { return field.type == FieldType::Image; });
  RecordEncoder encoder(pictures, options);
  std::vector<std::string> given_later;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
  for (Record record : source.specimens()) {
    problem_in([&] {
      encoder.make_files(record);
      encoder.check_image(record, given_later);
      bytes += encoder.encode(record).size();
      ++count;
    });
  }
  if (count == 0) return;
  const PackRequest& request = source.request();
  const std::uint64_t needed = bytes / count * source.frames();
  const std::string message =
      cat(request.path.string(), ": its frames will take about ", byte_size(needed));
  const std::string remedy = cat("to store them smaller, with loss, give ", option_name("quality"),
                                 " or ", option_name("max-side"));
  const fs::path folder = whole_path(request.output).parent_path();
  if (const std::uint64_t free = fs::space(folder).available; needed > free) {
    throw UsageError(cat(message, ", and ", folder.string(), " has ", byte_size(free),
                         " free; choose another disk, or ", remedy));
  }
  if (needed > kLarge) request.warn(cat(message, "; ", remedy));
}

}  // namespace stoker
