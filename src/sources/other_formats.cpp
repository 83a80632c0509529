#include "sources/other_formats.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "io/text.h"
#include "sources/image_files.h"
#include "store/lmdb_tree.h"

namespace stoker {
namespace {

constexpr const char* kConvert = "convert it to COCO's JSON or to YOLO's files, as Datumaro does";
constexpr const char* kAddInPython = "read it in Python, and give the records to stoker.pack()";

struct OtherFormat {
  const char* name;
  const char* way_round;
};

bool is_number(std::string_view word) { return parse_number(word).has_value(); }

bool is_kitti_line(std::string_view line) {
  const auto values = words(line);
  return (values.size() == 15 || values.size() == 16) &&
         std::ranges::count(
             words("Car Van Truck Pedestrian Person_sitting Cyclist Tram Misc DontCare"),
             values[0]) > 0 &&
         std::all_of(values.begin() + 1, values.end(), is_number);
}

bool is_dota_line(std::string_view line) {
  const auto values = words(line);
  return line.starts_with("imagesource:") ||
         (values.size() == 10 && std::all_of(values.begin(), values.begin() + 8, is_number) &&
          !is_number(values[8]));
}

bool is_label_studio(const std::vector<std::string>& lines) {
  const std::string text = join(lines);
  return text.starts_with('[') && text.find("\"from_name\"") != text.npos &&
         text.find("\"to_name\"") != text.npos;
}

std::optional<OtherFormat> by_bytes(const fs::path& path) {
  using namespace std::string_view_literals;
  const std::string name = lower(path.filename().string());
  const Bytes head = read_head(path, 16);
  const std::string_view start = text_of(head);
  const bool is_binary = start.find('\0') != start.npos || start.starts_with('\x80');
  if (start.starts_with("\x0A\x23\xD7\xCE")) return {{"MXNet's RecordIO", kAddInPython}};
  if (!is_binary) return std::nullopt;
  if (name.find(".tfrec") != name.npos || name.find(".record") != name.npos ||
      (name.find("-of-") != name.npos &&
       start.substr(std::min<std::size_t>(start.size(), 4), 4) == "\0\0\0\0"sv))
    return {{"a TFRecord file", kAddInPython}};
  if (name.find("-ubyte") != name.npos || start.starts_with("\0\0\x08\x03"sv))
    return {{"an idx file, as MNIST's are",
             "read it with torchvision.datasets.MNIST, and give that to stoker.pack()"}};
  if (name.starts_with("data_batch_") || name.starts_with("test_batch") ||
      path.parent_path().filename().string().starts_with("cifar-"))
    return {
        {"one of CIFAR's batches",
         "read it with torchvision.datasets.CIFAR10 or CIFAR100, and give that to stoker.pack()"}};
  return std::nullopt;
}

std::optional<OtherFormat> by_text(const std::vector<std::string>& lines) {
  if (is_kitti_line(lines[0])) return {{"a label file of KITTI's", kConvert}};
  if (is_dota_line(lines[0])) return {{"a label file of DOTA's", kConvert}};
  if (is_label_studio(lines))
    return {{"Label Studio's own JSON", "export the project as COCO, as YOLO or as CSV"}};
  return std::nullopt;
}

void refuse_file(const PackRequest& request) {
  if (!fs::is_regular_file(request.path)) return;
  if (is_lmdb_file(request.path)) return;
  constexpr std::size_t kLines = 200;
  const auto lines = request.head(kLines);
  const auto format = lines.empty() ? by_bytes(request.path) : by_text(lines);
  if (!format) return;
  throw DataError(cat(request.path.string(), ": it is ", format->name,
                      ", which Stoker does not read; ", format->way_round));
}

void refuse_first_files(const PackRequest& request, const fs::path& folder) {
  constexpr std::size_t kFiles = 8;
  if (!fs::is_directory(folder)) return;
  auto files = list_folder(folder).files;
  files.resize(std::min(files.size(), kFiles));
  for (const std::string& name : files) refuse_file(request.about(folder / name));
}

}  // namespace

void refuse_other_formats(const PackRequest& request) {
  if (!fs::is_directory(request.path)) return refuse_file(request);
  const fs::path root = request.path / request.options.split;
  for (const char* labels : {"label_2", "training/label_2", "labelTxt", "train/labelTxt"})
    refuse_first_files(request, root / labels);
  if (!fs::is_directory(root)) return;
  // Beside images, such a file is only one of those that are not read.
  const Listing top = list_folder(root);
  const auto is_image = [&](const std::string& name) { return is_image_file(root / name); };
  if (top.folders.empty() && std::ranges::none_of(top.files, is_image))
    refuse_first_files(request, root);
  for (const char* inner : {"raw", "MNIST/raw", "cifar-10-batches-py", "cifar-100-python"}) {
    if (top.folders.size() == 1) refuse_first_files(request, root / inner);
  }
}

}  // namespace stoker
