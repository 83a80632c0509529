// WIDER FACE's bbx_gt.txt, and RetinaFace's label.txt.

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "codec/image_format.h"
#include "io/encoding.h"
#include "io/line_reader.h"
#include "io/text.h"
#include "sources/boxes.h"
#include "sources/class_list.h"
#include "sources/formats.h"
#include "sources/image_locator.h"

namespace stoker {
namespace {

constexpr std::array kAttributes{"blur",    "expression", "illumination",
                                 "invalid", "occlusion",  "pose"};
constexpr std::size_t kPoints = 5;
constexpr std::size_t kWithPoints = 4 + 3 * kPoints;
constexpr const char* kFace = "face";

using Numbers = std::vector<double>;

/// Empty unless the line is only numbers.
Numbers numbers_in(std::string_view line) {
  Numbers numbers;
  for (const std::string_view word : words(trim(line), " \t,")) {
    const auto number = parse_number(word);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

/// Both formats are a line with a path, then lines of numbers.
class Entries {
 public:
  struct Entry {
    std::string path;
    std::string place;
    std::vector<Numbers> rows;
    /// The first line that is neither a path nor numbers.
    std::string bad_line;
  };

  explicit Entries(const PackRequest& request) : lines_(request.path, request.encoding) {
    read_rows();
  }

  bool next(Entry& entry) {
    if (coming_.path.empty()) return false;
    entry = std::exchange(coming_, {});
    read_rows(&entry);
    return true;
  }

 private:
  void read_rows(Entry* entry = nullptr) {
    for (std::string_view line; lines_.next(line);) {
      line = trim(line);
      if (line.empty()) continue;
      if (line.starts_with('#') || has_image_extension(line)) {
        coming_ = {
            std::string(trim(line.substr(line.starts_with('#') ? 1 : 0))), lines_.place(), {}, {}};
        if (!coming_.path.empty()) return;
      }
      if (entry == nullptr)
        throw DataError(lines_.place() +
                        ": the file does not start with an image's path; check its format");
      entry->rows.push_back(numbers_in(line));
      if (entry->rows.back().empty() && entry->bad_line.empty()) entry->bad_line = lines_.place();
    }
  }

  LineReader lines_;
  Entry coming_;
};

class FaceSource : public Source {
 public:
  bool next(SourceItem& item) override {
    Entries::Entry entry;
    if (!entries_.next(entry)) return false;
    item.origin = entry.bad_line.empty() ? entry.place : entry.bad_line;
    item.record.key = key_of(to_utf8(entry.path));
    item.guard([&] {
      if (!entry.bad_line.empty())
        throw DataError("the line is neither an image's path nor numbers; correct it");
      item.image = locate_image(folder_, entry.path, encoding_);
      fill(entry.rows, item.record);
      std::vector<Box> boxes;
      for (const Numbers& row : entry.rows)
        boxes.push_back(to_corners({row[0], row[1], row[2], row[3]}, BoxForm::CornerAndSize));
      item.record.fields[fields::kBoxes] = to_array(boxes);
      item.record.fields[fields::kBoxLabels] =
          Array::of(std::vector(boxes.size(), classes_.label_of(kFace)));
    });
    return true;
  }

 protected:
  explicit FaceSource(const PackRequest& request)
      : classes_(request), entries_(request), encoding_(request.encoding) {
    std::vector<std::string> names;
    Entries survey(request);
    for (Entries::Entry entry; survey.next(entry); ++size_) {
      if (names.size() < 20) names.push_back(entry.path);
      for (const Numbers& row : entry.rows) widest_ = std::max(widest_, row.size());
    }
    const fs::path beside = request.path.parent_path();
    folder_ = choose_image_folder(request,
                                  {beside / "images", beside, beside / "../WIDER_train/images",
                                   beside / "../WIDER_val/images"},
                                  names);
    schema_.fields = {Field::image(), Field::boxes(), Field::box_labels()};
    classes_.see_name(kFace);
    classes_.finish(schema_);
  }

  /// Leaves one row per face, each of at least four numbers, and adds the format's own fields.
  virtual void fill(std::vector<Numbers>& rows, Record& record) const = 0;

  /// The most numbers on any line.
  std::size_t widest() const { return widest_; }

 private:
  ClassList classes_;
  Entries entries_;
  TextEncoding encoding_;
  fs::path folder_;
  std::size_t widest_ = 0;
};

class WiderSource final : public FaceSource {
 public:
  explicit WiderSource(const PackRequest& request)
      : FaceSource(request), attributes_(widest() > 4 ? kAttributes.size() : 0) {
    for (std::size_t i = 0; i < attributes_; ++i)
      schema_.fields.push_back(Field::box_column(kAttributes[i], DType::Int64));
  }

 private:
  void fill(std::vector<Numbers>& rows, Record& record) const override {
    if (rows.empty() || rows[0].size() != 1)
      throw DataError("no count of faces follows the path; add one");
    const double count = rows[0][0];
    rows.erase(rows.begin());
    if (count == 0 && rows.size() == 1 && std::ranges::count(rows[0], 0) == std::ssize(rows[0]))
      rows.clear();
    if (count != static_cast<double>(rows.size()))
      throw DataError(
          cat("its count is ", count, " but ", rows.size(), " faces follow; correct it"));
    for (const Numbers& row : rows) {
      if (row.size() != 4 + attributes_)
        throw DataError(
            cat("a face has ", row.size(), " numbers, not ", 4 + attributes_, "; correct it"));
    }
    for (std::size_t i = 0; i < attributes_; ++i) {
      std::vector<std::int64_t> column(rows.size());
      std::ranges::transform(rows, column.begin(),
                             [&](const Numbers& row) { return std::llround(row[4 + i]); });
      record.fields[kAttributes[i]] = Array::of(column);
    }
  }

  std::size_t attributes_;
};

class RetinaFaceSource final : public FaceSource {
 public:
  explicit RetinaFaceSource(const PackRequest& request) : FaceSource(request) {
    if (widest() < kWithPoints) return;
    schema_.fields.push_back(Field::keypoints(kPoints));
    schema_.keypoint_names = {"left_eye", "right_eye", "nose", "left_mouth", "right_mouth"};
    schema_.keypoint_flip = {1, 0, 2, 4, 3};
    if (widest() > kWithPoints)
      schema_.fields.push_back(Field::box_column("score", DType::Float32));
    if (widest() <= kWithPoints + 1) return;
    request.warn(cat(request.path.string(), ": faces have up to ", widest(),
                     " numbers; those past the usual 20 are kept in 'extra'"));
    Field extra = Field::box_column("extra", DType::Float32);
    extra.shape.push_back(static_cast<std::int64_t>(widest() - kWithPoints - 1));
    schema_.fields.push_back(extra);
  }

 private:
  void fill(std::vector<Numbers>& rows, Record& record) const override {
    std::vector<float> points;
    std::vector<float> scores;
    std::vector<float> extra;
    for (Numbers& row : rows) {
      if (row.size() != 4 && row.size() < kWithPoints) {
        throw DataError(
            cat("a face has ", row.size(), " numbers, where RetinaFace has 4 or 20; correct it"));
      }
      row.resize(std::max(widest(), kWithPoints + 1), -1);
      for (std::size_t i = 4; i < kWithPoints; i += 3) {  // the flag is -1 if absent, 0 if visible
        const bool absent = row[i + 2] < 0 || (row[i] == -1 && row[i + 1] == -1);
        add_keypoint(points, row[i], row[i + 1], absent ? 0 : row[i + 2] == 0 ? 2 : 1);
      }
      scores.push_back(static_cast<float>(row[kWithPoints]));
      extra.insert(extra.end(), row.begin() + kWithPoints + 1, row.end());
    }
    if (widest() >= kWithPoints)
      record.fields[fields::kKeypoints] = Array::of(points, {std::ssize(rows), kPoints, 3});
    if (widest() > kWithPoints) record.fields["score"] = Array::of(scores);
    if (const Field* field = schema_.find("extra"))
      record.fields["extra"] = Array::of(extra, {std::ssize(rows), field->shape[1]});
  }
};

bool is_wider(const PackRequest& request) {
  const auto head = request.head(2);
  return head.size() == 2 && has_image_extension(head[0]) && numbers_in(head[1]).size() == 1;
}

bool is_retinaface(const PackRequest& request) {
  const auto head = request.head(2);
  return !head.empty() && head[0].starts_with('#') && has_image_extension(head[0]) &&
         (head.back().starts_with('#') || !numbers_in(head.back()).empty());
}

}  // namespace

constexpr SourceFormat kWiderFormat{"wider", is_wider, open_as<WiderSource>,
                                    "images classes encoding"};
constexpr SourceFormat kRetinaFaceFormat{"retinaface", is_retinaface, open_as<RetinaFaceSource>,
                                         "images classes encoding"};

}  // namespace stoker
