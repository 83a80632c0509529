// stoker show

#include <algorithm>
#include <iostream>
#include <sstream>

#include "base/errors.h"
#include "commands.h"
#include "drawing/contact_sheet.h"
#include "record/layers.h"

namespace stoker::cli {
namespace {

constexpr std::size_t kMostPicked = 1024;

/// Returns the first and the last record of "7" or "20-25".
std::pair<std::size_t, std::size_t> parse_range(const std::string& text, const Dataset& dataset) {
  std::istringstream in(text);
  std::int64_t first = -1;
  in >> first;
  std::int64_t last = first;
  if (!in.eof() && in.get() == '-') in >> last;
  if (!in || !in.eof() || first < 0 || last < first)
    throw UsageError("--records takes numbers and ranges, such as 3,20-25, but not '" + text + "'");
  if (last >= static_cast<std::int64_t>(dataset.size())) {
    throw UsageError(dataset.path().string() + ": it has no record " + std::to_string(last) +
                     "; its numbers run from 0 to " + std::to_string(dataset.size() - 1));
  }
  return {first, last};
}

std::vector<std::size_t> picked_records(const Arguments& arguments, const Dataset& dataset) {
  std::vector<std::size_t> records;
  const auto pick = [&](std::size_t index) {
    if (records.size() == kMostPicked)
      throw UsageError("a sheet holds at most 1024 records; pick fewer");
    records.push_back(index);
  };
  for (const std::string& range : arguments.records) {
    const auto [first, last] = parse_range(range, dataset);
    for (std::size_t index = first; index <= last; ++index) pick(index);
  }
  for (const std::string& key : arguments.keys) {
    const auto index = dataset.find(key);
    if (!index) {
      throw UsageError(dataset.path().native() + ": no record has the key '" + key +
                       "'; stoker dump lists the keys");
    }
    pick(*index);
  }
  return records;
}

}  // namespace

int show(const Arguments& arguments) {
  check_output(arguments.output, arguments);
  const Dataset dataset = open_dataset(arguments.dataset, arguments);
  if (std::ranges::none_of(dataset.schema().fields, is_picture) || dataset.size() == 0) {
    throw BadData(dataset.path().native() + ": it has no images to show; use stoker dump");
  }
  const Pipeline pipeline =
      Pipeline::open(arguments.pipeline.empty() ? "decode" : arguments.pipeline);
  const SheetOptions options{.records = picked_records(arguments, dataset),
                             .count = std::min<std::size_t>(arguments.count, dataset.size()),
                             .side = arguments.side,
                             .seed = arguments.loader.seed.value_or(0),
                             .workers = arguments.loader.workers};
  const std::size_t count = options.records.empty() ? options.count : options.records.size();
  const Array pixels = draw_samples(dataset, pipeline, options);
  const Bytes file = arguments.output.ends_with(".jpg") || arguments.output.ends_with(".jpeg")
                         ? encode_jpeg(pixels)
                         : encode_png(pixels);
  write_file(arguments.output, {reinterpret_cast<const char*>(file.data()), file.size()});
  std::cout << "Drew " << count << " samples in " << detail::printable(arguments.output) << '\n';
  return 0;
}

}  // namespace stoker::cli
