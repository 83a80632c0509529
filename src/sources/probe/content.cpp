#include "sources/probe/content.h"

#include <set>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "sources/files/archive_reader.h"
#include "sources/probe/names.h"
#include "sources/rows/rows.h"
#include "store/lmdb_tree.h"
#include "text/text.h"
#include "untyped/json_elements.h"

namespace stoker {
namespace {

using Lines = std::vector<std::string>;

bool is_a_number(std::string_view word) { return parse_number(word).has_value(); }
bool holds(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

/// None for a binary file.
Lines first_lines(const FileIndex& files, const fs::path& path) {
  constexpr std::size_t kEnough = 1 << 18;
  std::string text;
  const auto read = [&] {
    LineReader reader = files.lines(path);
    for (std::string_view piece; text.size() < kEnough && reader.next_chunk(piece);) text += piece;
  };
  // The format shows in ASCII, and its reader then names the line that is not valid.
  if (problem_in(read))
    text = text_of(with_error_prefix([&] { return path.string(); },
                                     [&] { return files.read(path, kEnough); }));
  const auto is_control = [](unsigned char byte) { return byte < '\t'; };
  const bool is_called_a_table = is_among(extension_of(path.native()), ".csv .tsv");
  if (!is_called_a_table && std::ranges::any_of(text.substr(0, 4096), is_control)) return {};
  Lines lines;
  for (const std::string_view line : words(text, "\r\n")) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  if (text.size() >= kEnough && lines.size() > 1) lines.pop_back();
  return lines;
}

std::string refusal_of(std::string_view name, std::string_view way_round) {
  return cat("it is ", name, ", which Stoker does not read; ", way_round);
}

/// A bare stream of tokens shows nothing of itself, and so counts only under nanoGPT's names.
void look_at_bin(const PackRequest& request, Content& file) {
  constexpr std::size_t kCifarRecord = kCifarPixels + 2;
  const Bytes head = request.files.read(file.path, 64 * kCifarRecord);
  const fs::path index = fs::path(file.path).replace_extension(".idx");
  const std::string name = lower(file.path.stem().string());
  bool has_cifar_labels = is_among(name, "train test") && head.size() >= kCifarRecord;
  for (std::size_t at = 0; at + 1 < head.size(); at += kCifarRecord)
    has_cifar_labels = has_cifar_labels && head[at] < 20 && head[at + 1] < 100;
  // No vocabulary has 2^19 tokens, so the upper half of a wide one is small.
  bool is_wide = head.size() % 4 == 0;
  for (std::size_t at = 0; is_wide && at < head.size(); at += 4)
    is_wide = load<std::uint32_t>(&head[at]) < 1 << 19;
  const std::uint32_t magic = head.size() < 4 ? 0 : load<std::uint32_t>(head.data());
  if (request.options.format.starts_with("tokens")) {
    file.format = request.options.format;
  } else if (request.files.is_file(index) &&
             text_of(request.files.read(index, 8)).starts_with(kMegatronMagic)) {
    file.format = "megatron";
  } else if (magic == kLlmcMagic || magic == kWideLlmcMagic) {
    file.format = "llmc";
  } else if (has_cifar_labels && (request.files.size(file.path) % kCifarRecord == 0 ||
                                  head.size() > 16 * kCifarRecord)) {
    file.format = "cifar100";
  } else if (is_among(name, "train val valid validation test")) {
    file.format = is_wide ? "tokens32" : "tokens16";
  } else if (file.path == request.path && request.options.format.empty()) {
    file.refusal =
        cat("nothing shows what it holds; for a bare stream of tokens, add ",
            option_with("format", "tokens16"), " or ", option_with("format", "tokens32"));
  }
}

void look_at_bytes(const PackRequest& request, Content& file) {
  using namespace std::string_view_literals;
  constexpr const char* kAddInPython = "read it in Python, and give the records to stoker.pack()";
  const std::string name = lower(file.path.filename().string());
  const Bytes head = request.files.read(file.path, 16);
  const std::string_view start = text_of(head);
  const bool is_called_a_batch = name.starts_with("data_batch_") || name.starts_with("test_batch");
  if (start.starts_with("PAR1")) {
    file.format = "parquet";
  } else if (start.starts_with("ARROW1")) {
    file.format = "arrow";
  } else if (!request.files.is_mounted(file.path) && is_lmdb_file(file.path)) {
    file.format = "lmdb";
  } else if (start.starts_with(kRecordIoMagic)) {
    file.format = "recordio";
  } else if (holds(name, ".tfrec") || holds(name, ".record") ||
             (holds(name, "-of-") && start.size() >= 8 && start.substr(4, 4) == "\0\0\0\0"sv)) {
    file.refusal = refusal_of("a TFRecord file", kAddInPython);
  } else if (start.starts_with("\0\0\x08\x03"sv) || start.starts_with("\0\0\x08\x04"sv) ||
             (holds(name, "images") && name.ends_with("ubyte.gz"))) {
    file.format = "idx";
  } else if (start.starts_with("\0\0\x08\x01"sv) || name.ends_with("ubyte.gz")) {
    file.refusal = "it holds only labels; give the idx file of their images";
  } else if (start.starts_with(kMegatronMagic)) {
    file.format = "megatron";
  } else if (name.ends_with(".bin") && is_called_a_batch) {
    file.format = "cifar10";
  } else if (name.ends_with(".bin")) {
    look_at_bin(request, file);
  } else if (is_called_a_batch ||
             file.path.parent_path().filename().string().starts_with("cifar-")) {
    file.refusal =
        refusal_of("one of CIFAR's pickles",
                   "fetch the binary version, or give torchvision's dataset to stoker.pack()");
  }
}

/// Returns false if no list in the file's one object tells its format.
bool look_at_json_lists(const PackRequest& request, Content& file) {
  std::set<std::string> seen;
  Lines of_images;
  for (JsonElements elements(request.files.lines(file.path)); elements.next();) {
    const std::string& text = elements.text();
    if (!text.starts_with('{') || !seen.insert(elements.list()).second) continue;
    const bool is_an_image =
        holds(text, "\"id\"") && (holds(text, "\"file_name\"") || holds(text, "\"coco_url\""));
    if (elements.list() == "images"
            ? is_an_image
            : elements.list() == "annotations" && holds(text, "\"category_id\"")) {
      file.format = "coco";
      return true;
    }
    if (std::ranges::any_of(words(text, "\""), has_image_extension))
      of_images.push_back(elements.list());
  }
  if (of_images.size() > 1) {
    file.refusal = cat("several of its lists name images (", join(of_images),
                       "); save the one to pack as a file of its own");
  }
  if (!of_images.empty()) file.text = {.syntax = "json-list", .list = of_images[0]};
  return !of_images.empty();
}

/// Whether its keys are images' names, or all its values are rows.
bool has_entries(const PackRequest& request, const fs::path& path) {
  std::size_t count = 0;
  for (JsonElements entries(request.files.lines(path), true); count < kSampleSize && entries.next();
       ++count) {
    Arena arena;
    const Object& entry = parse_json("{" + entries.text() + "}", arena);
    if (has_image_extension(entry.items.at(0)->text)) return true;
    if (!entry.items[1]->is(Object::Kind::Dict)) return false;
  }
  return count > 1;
}

void look_at_json(const PackRequest& request, std::span<const std::string> lines, Content& file) {
  const auto has = [&](const char* key) {
    return std::ranges::any_of(lines, [&](const std::string& line) { return holds(line, key); });
  };
  file.format = "table";
  file.text.syntax = lines[0].starts_with('[') ? "json-list" : "json-lines";
  if (lines[0].starts_with('[')) {
    if (has("\"from_name\"") && has("\"to_name\""))
      file.refusal =
          refusal_of("Label Studio's own JSON", "export the project as COCO, as YOLO or as CSV");
    return;
  }
  const bool has_more = lines.size() > 1 && lines[0].ends_with('}') && lines[1].starts_with('{');
  if (has_more || file.path.extension() == ".jsonl") return;
  if (has("\"stoker_plan\"")) {
    file.format = "plan";  // one that was saved among the source's files is none of them
  } else if (has("\"shapes\"") && (has("\"imagePath\"") || has("\"shape_type\""))) {
    file.format = "labelme";
  } else if (has("\"items\"") && has("\"label_id\"")) {
    file.refusal = refusal_of("Datumaro's own JSON", "export it as COCO");
  } else if (problem_in([&] {
               if (!look_at_json_lists(request, file) && has_entries(request, file.path))
                 file.text.syntax = "json-entries";
             }) &&
             (has("\"images\"") || has("\"annotations\""))) {
    file.format = "coco";  // reading it reports where it is cut
  }
}

/// The header is the line that has the most of the usual names, or else the first of the widest.
bool find_header(const PackRequest& request, Content& file) {
  constexpr std::size_t kMostTitleLines = 30;
  const auto is_known = [&](std::string_view name) {
    const auto maps = [&](const auto& pair) { return lower(pair.second) == lower(name); };
    return is_usual_name(name) || is_among(usual_name(name), "id imageid") ||
           std::ranges::any_of(request.options.map, maps);
  };
  std::pair<std::size_t, std::size_t> best;
  std::vector<std::string_view> cells;
  Arena arena;
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    for (std::size_t i = 0; i < std::min(file.lines.size(), kMostTitleLines); ++i) {
      if (std::ranges::any_of(words(file.lines[i], " \t,;|\"#"), has_image_extension)) break;
      if (separator == ' ' && file.lines[i].find_first_of(",;|") != std::string::npos) continue;
      split_cells(file.lines[i], separator, cells, arena);
      const std::size_t known = std::ranges::count_if(cells, is_known);
      const bool has_numbers = std::ranges::any_of(cells, is_a_number);
      if ((has_numbers && (known == 0 || separator == ' ')) ||
          (separator == ' ' && 2 * known < cells.size()))
        continue;
      const std::pair score{known, cells.size() - std::ranges::count(cells, "")};
      if (score > best) file.text = {.syntax = "csv", .separator = {separator}, .title_lines = i};
      best = std::max(best, score);
      if (known > 0 && score.second > 2 && known * 2 > score.second) break;  // this is surely it
    }
  }
  const bool is_called_so =
      is_among(extension_of(file.path.native()), ".csv .tsv") || request.options.format == "table";
  const bool is_a_comment =
      !file.lines.empty() && file.lines[file.text.title_lines].starts_with('#');
  return is_called_so ? best.first > 0 || best.second > 1
                      : best.first > 0 && best.second > 1 && !is_a_comment;
}

void look_at_lines(const PackRequest& request, Content& file) {
  constexpr const char* kConvert = "convert it to COCO's JSON or to YOLO's files, as Datumaro does";
  const Lines& lines = file.lines;
  const auto starts = [&](const char* key) {
    return std::ranges::any_of(lines,
                               [&](const std::string& line) { return line.starts_with(key); });
  };
  const std::string extension = extension_of(file.path.native());
  const auto first = words(lines[0]);
  const std::string_view second = lines.size() > 1 ? std::string_view(lines[1]) : "";
  const bool numbers_follow = std::ranges::all_of(words(second, " \t,"), is_a_number);
  if (((starts("names:") || starts("nc:")) &&
       (starts("train:") || starts("val:") || starts("test:"))) ||
      (extension == ".data" && starts("classes")) ||
      (file.path == request.path && is_among(extension, ".yaml .yml"))) {
    file.format = "yolo";
  } else if (file.path.filename() == "images.txt" &&
             request.files.is_file(file.path.parent_path() / kCubLabels)) {
    file.format = "cub";
  } else if (has_image_extension(lines[0]) && is_a_number(second)) {
    file.format = "wider";
  } else if (lines[0].starts_with('#') && has_image_extension(lines[0]) &&
             (second.starts_with('#') || numbers_follow)) {
    file.format = "retinaface";
  } else if (request.options.columns.empty() && request.options.format != "list" &&
             find_header(request, file)) {
    file.format = "table";
  } else {
    file = {file.path, "list", {}, std::move(file.lines)};
  }
  if ((first.size() == 15 || first.size() == 16) && !is_a_number(first[0]) &&
      !has_image_extension(first[0]) && std::all_of(first.begin() + 1, first.end(), is_a_number))
    file.refusal = refusal_of("a label file of KITTI's", kConvert);
  if (first[0].starts_with("imagesource:") ||
      (first.size() == 10 && std::all_of(first.begin(), first.begin() + 8, is_a_number) &&
       !is_a_number(first[8])))
    file.refusal =
        "it is a label file of DOTA's; put those in a folder 'labelTxt' beside 'images', and pack "
        "the folder that has both";
}

}  // namespace

Content content_of_file(const PackRequest& request, const fs::path& path) {
  Content file{path, {}, {}, first_lines(request.files, path)};
  const std::string extension = extension_of(path.native());
  if (is_among(extension, ".parquet .parq .pq .arrow .arrows .feather")) {
    file.format = extension.starts_with(".p") ? "parquet" : "arrow";
  } else if (file.lines.empty() || is_among(extension, ".bin .rec")) {
    if (request.files.read(path, 64).size() < 4) file.format = "list";
    look_at_bytes(request, file);
  } else {
    const auto is_no_json = [](const std::string& line) {
      return is_comment(line) || line.starts_with("/*") || line.starts_with('*');
    };
    const std::span<const std::string> json(std::ranges::find_if_not(file.lines, is_no_json),
                                            file.lines.end());
    const std::string start =
        json.empty() ? ""
                     : json[0].substr(0, 4096) + (json.size() > 1 ? json[1].substr(0, 16) : "");
    if (start.starts_with('{') ||
        (start.starts_with('[') &&
         (extension == ".json" || trim(start.substr(1)).starts_with('{')))) {
      look_at_json(request, json, file);
    } else if (is_among(extension, ".json .jsonl")) {
      file.format = "table";
      file.text.syntax = "json-lines";  // reading it says what is wrong
    } else if (start.starts_with('<')) {
      const std::string xml = lower(join(json.first(std::min<std::size_t>(json.size(), 10))));
      if (holds(xml, "<annotation>") || holds(xml, "<annotation ")) file.format = "voc";
      if (file.format.empty() && holds(xml, "<annotations>")) file.format = "cvat";
      if (file.format.empty())
        file.refusal =
            refusal_of("XML of neither VOC's form nor CVAT's", "convert it to one of those");
    } else {
      look_at_lines(request, file);
    }
  }
  return file;
}

bool holds_yolo_labels(const Content& file) {
  const auto values = words(file.lines.empty() ? "" : std::string_view(file.lines[0]));
  if (values.size() < 5 || !parse_whole_number(values[0]) ||
      !std::ranges::all_of(values, is_a_number))
    return false;
  // The reader refuses a box in pixels by name. More of those are some other format.
  return values.size() == 5 || std::all_of(values.begin() + 1, values.begin() + 5,
                                           [](auto value) { return parse_number(value) <= 2; });
}

bool holds_numbers(const Content& file) {
  return std::ranges::any_of(file.lines, [](const std::string& line) {
    const auto values = words(line, " \t,;");
    const auto numbers = std::ranges::count_if(values, is_a_number);
    return numbers == std::ssize(values) || (numbers >= 4 && 2 * numbers > std::ssize(values));
  });
}

bool holds_samples(const fs::path& tar) {
  std::size_t images = 0;
  std::size_t whole_samples = 0;
  std::set<std::string> lone_kinds;
  std::string sample;
  Lines kinds;
  const auto finish_sample = [&] {
    const auto is_image = [](const std::string& kind) { return has_image_extension("." + kind); };
    images += std::ranges::any_of(kinds, is_image) ? 1 : 0;
    whole_samples += kinds.size() > 1 && std::ranges::none_of(kinds, is_numbered_image) ? 1 : 0;
    if (kinds.size() == 1) lone_kinds.insert(kinds[0]);
    kinds.clear();
  };
  for (ArchiveReader archive(tar); std::max(images, whole_samples) < kSampleSize &&
                                   kinds.size() <= kSampleSize && archive.next();) {
    const std::string name = lower(key_of(archive.name()));
    const auto [key, rest] = sample_and_rest(name);
    if (rest.empty()) continue;
    if (key != sample) finish_sample();
    sample = key;
    kinds.emplace_back(rest);
    // These belong to a folder of annotations.
    if (rest.ends_with("tar") || rest.ends_with("xml") || rest.ends_with("yaml") ||
        holds(rest, ".rf."))
      return false;
    if (is_among(rest, "txt json") && archive.size() < 1 << 20) {
      const Bytes bytes = archive.read();
      const std::string_view text = text_of(bytes);
      if (holds(text, "\"shape_type\"") ||
          holds_yolo_labels({{}, {}, {}, {std::string(trim(text.substr(0, text.find('\n'))))}}))
        return false;
    }
  }
  finish_sample();
  if (images > 0) return 2 * whole_samples >= images;
  return whole_samples > 0 ||
         (lone_kinds.size() == 1 && is_among(*lone_kinds.begin(), "json txt npy cls"));
}

}  // namespace stoker
