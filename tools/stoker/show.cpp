// stoker show

#include <algorithm>
#include <iostream>

#include "commands.h"
#include "stoker/detail/contact_sheet.h"

namespace stoker::cli {

int show(const Arguments& arguments) {
  check_output(arguments.output, arguments);
  const Dataset dataset = Dataset::open(arguments.dataset);
  if (dataset.schema().find(fields::kImage) == nullptr || dataset.size() == 0) {
    throw DataError(arguments.dataset + ": it has no images to show; use stoker dump");
  }
  const Pipeline pipeline =
      Pipeline::open(arguments.pipeline.empty() ? "decode" : arguments.pipeline);
  const int count = static_cast<int>(std::min<std::size_t>(arguments.count, dataset.size()));
  const Array pixels = detail::draw_samples(dataset, pipeline, count, arguments.loader.seed,
                                            arguments.loader.workers);
  const Bytes file = arguments.output.ends_with(".jpg") || arguments.output.ends_with(".jpeg")
                         ? encode_jpeg(pixels)
                         : encode_png(pixels);
  write_file(arguments.output, {reinterpret_cast<const char*>(file.data()), file.size()});
  std::cout << "Drew " << count << " samples in " << detail::printable(arguments.output) << '\n';
  return 0;
}

}  // namespace stoker::cli
