// Sequences that have an image file for each frame: folders of frames and lists of those,
// MOTChallenge, and the lists of JDE and FairMOT.

#include "base/errors.h"
#include "base/json.h"
#include "sources/formats/formats.h"
#include "sources/objects.h"
#include "sources/sequence_source.h"
#include "text/text.h"

namespace stoker {
namespace {

/// The number that a file's name ends with, or -1.
std::int64_t number_in_name(std::string_view name) {
  const std::string_view stem = without_extension(name);
  return parse_integer(stem.substr(stem.find_last_not_of("0123456789") + 1)).value_or(-1);
}

std::vector<double> numbers_in(std::string_view line, std::size_t least) {
  std::vector<double> numbers;
  // Between commas, an empty cell must not let the later ones move up.
  line = trim(line.substr(0, line.find_last_not_of(", \t\r") + 1));
  for (const std::string_view text : line.find(',') == line.npos ? words(line) : split(line, ',')) {
    const auto number = parse_number(trim(text));
    if (!number || std::abs(*number) > 1e12)
      throw BadData(cat("'", text, "' is not a number; correct it"));
    numbers.push_back(*number);
  }
  if (!numbers.empty() && numbers.size() < least)
    throw BadData(cat("it has ", numbers.size(), " numbers, and needs ", least, "; correct it"));
  return numbers;
}

class FrameSource final : public SequenceSource {
 public:
  using SequenceSource::SequenceSource;

  void survey() override {
    for (const fs::path& list : plan_.lists)
      plan_.format == "jde" ? read_jde(list) : read_list(list);
    for (const fs::path& root : plan_.files) {
      for (const Listing* folder : files_.folders_below(root)) {
        if (plan_.format == "mot") read_mot(folder->path, root);
        if (plan_.format == "frames" && folder->images > 0) read_folder(folder->path, root);
      }
    }
    for (const Clip& clip : clips_) add_sequence(clip.key, clip.frames.size());
    if (size_ == 0) throw BadData(request_.path.string() + ": it holds no frames; check the path");
  }

 private:
  struct Frame {
    std::string name;
    std::int64_t number;
    /// Their labels are what ClassList::see() has returned, as is that of a Clip.
    std::unique_ptr<Objects> objects{};
  };
  struct Clip {
    std::string key;
    fs::path folder;
    std::optional<std::size_t> label{};
    double fps = 0;
    std::vector<Frame> frames{};
  };

  /// Takes all of a folder's images, by the numbers in their names.
  Clip& add_clip(std::string key, const fs::path& folder) {
    Clip& clip = clips_.emplace_back(Clip{std::move(key), folder});
    const Listing& listing = with_error_prefix(
        [&] { return folder.string(); }, [&]() -> const Listing& { return files_.list(folder); });
    // MMAction2 keeps the optical flow beside the frames.
    const auto is_rgb = [](const Listing::Entry& file) { return file.name.starts_with("img_"); };
    const bool has_rgb = std::ranges::any_of(listing.files, is_rgb);
    for (const Listing::Entry& file : listing.files) {
      if (file.is_image && (!has_rgb || is_rgb(file)))
        clip.frames.push_back({file.name, number_in_name(file.name)});
    }
    std::ranges::stable_sort(clip.frames, {}, &Frame::number);
    if (const auto twin = std::ranges::adjacent_find(clip.frames, {}, &Frame::number);
        twin != clip.frames.end()) {
      throw BadData(cat(folder.string(), ": ", twin->name, " and ", (twin + 1)->name,
                        " do not end in different numbers, so their order is unknown; keep one "
                        "numbered series in each folder"));
    }
    return clip;
  }

  static void number_in_turn(Clip& clip) {
    for (std::int64_t number = 0; Frame & frame : clip.frames) frame.number = number++;
  }

  /// The first of several folders above the frames is their class.
  void read_folder(const fs::path& folder, const fs::path& root) {
    Clip& clip =
        add_clip(folder == root ? root.filename().string() : path_within(folder, root), folder);
    number_in_turn(clip);
    if (const std::size_t slash = clip.key.find('/'); slash != std::string::npos)
      clip.label = classes_.see(clip.key.substr(0, slash), true);
  }

  /// A line has a folder, perhaps an offset, the number of its frames, and a label.
  void read_list(const fs::path& list) {
    LineReader lines = files_.lines(list);
    for (std::string_view line; lines.next(line);) {
      const auto values = words(trim(line));
      if (values.empty()) continue;
      const auto number_at = [&](std::size_t place) {
        return parse_integer(values[place]).value_or(-1);
      };
      const std::int64_t count = values.size() < 3 ? -1 : number_at(values.size() - 2);
      const std::int64_t offset = values.size() == 4 ? number_at(1) : 0;
      if (count < 1 || offset < 0 || values.size() > 4)
        throw BadData(lines.place() +
                      ": it is not a folder, its number of frames and one label; write it so");
      const auto first = static_cast<std::size_t>(offset);
      Clip& clip = add_clip(key_of(values[0]), whole_path(plan_.images.folder / key_of(values[0])));
      number_in_turn(clip);
      if (first + count > clip.frames.size()) {
        throw BadData(cat(lines.place(), ": it needs ", first + count, " frames, and ",
                          clip.folder.string(), " has ", clip.frames.size(),
                          "; extract them again"));
      }
      clip.frames.erase(clip.frames.begin() + offset + count, clip.frames.end());
      clip.frames.erase(clip.frames.begin(), clip.frames.begin() + offset);
      clip.label = classes_.see(values.back(), false);
    }
  }

  /// Numbers the identities of each sequence or list after those before it.
  void add_object(Frame& frame, const Box& box, std::string_view label, bool is_name,
                  double identity) {
    if (!frame.objects) frame.objects = std::make_unique<Objects>();
    frame.objects->add(box, static_cast<std::int64_t>(classes_.see(label, is_name)));
    const std::int64_t number = identity < 0 ? -1 : first_identity_ + std::llround(identity);
    identities_ = std::max(identities_, number + 1);
    frame.objects->set(fields_.column(Field::box_column("track_ids", DType::Int64)),
                       static_cast<double>(number));
    has_objects_ = true;
  }

  void read_mot(const fs::path& folder, const fs::path& root) {
    std::map<std::string, std::string> info{{"imDir", "img1"}};
    if (const fs::path path = folder / "seqinfo.ini"; files_.is_file(path)) {
      files_.mark_as_read(path);
      LineReader lines = files_.lines(path);
      for (std::string_view line; lines.next(line);) {
        if (const auto parts = split(line, '='); parts.size() == 2)
          info[std::string(trim(parts[0]))] = trim(parts[1]);
      }
    }
    if (!files_.is_folder(folder / info["imDir"])) return;
    Clip& clip = add_clip(folder == root ? root.filename().string() : path_within(folder, root),
                          folder / info["imDir"]);
    clip.fps = parse_number(info["frameRate"]).value_or(0);
    // The annotations count from 1, even where the files do not.
    const bool starts_at_zero = !clip.frames.empty() && clip.frames[0].number == 0;
    for (Frame& frame : clip.frames) frame.number -= starts_at_zero ? 0 : 1;
    const fs::path truth = folder / "gt" / "gt.txt";
    if (!files_.is_file(truth)) return;
    const fs::path list = folder / "gt" / "labels.txt";
    const auto names = files_.is_file(list) ? read_names(files_, list) : std::vector<std::string>();
    for (const fs::path& path : {truth, list}) files_.mark_as_read(path);
    first_identity_ = identities_;
    LineReader lines = files_.lines(truth);
    for (std::string_view line; lines.next(line);)
      with_error_prefix([&] { return lines.place(); },
                        [&] { add_mot_line(numbers_in(line, 6), names, clip); });
  }

  /// Without names, the classes are MOTChallenge's: people who count, others who are to be ignored,
  /// and vehicles and occluders, which are left out.
  void add_mot_line(const std::vector<double>& row, const std::vector<std::string>& names,
                    Clip& clip) {
    if (row.empty()) return;
    const auto frame =
        std::ranges::lower_bound(clip.frames, std::llround(row[0]) - 1, {}, &Frame::number);
    if (frame == clip.frames.end() || frame->number != std::llround(row[0]) - 1)
      throw BadData(
          cat(clip.folder.string(), " has no frame ", row[0], "; fetch the sequence again"));
    // MOT15 has ten numbers, which end with a place in the world.
    const bool has_class = row.size() == 8 || row.size() == 9;
    const std::int64_t kind = has_class && row[7] >= 0 ? std::llround(row[7]) : 1;
    if (kind < 1 || kind > (names.empty() ? 13 : std::ssize(names)))
      throw BadData(cat("its class ", kind, " has no name; list them in gt/labels.txt"));
    if (names.empty() && is_among(cat(kind), "3 4 5 6 9 10 11")) return;
    add_object(*frame, to_corners({row[2] - 1, row[3] - 1, row[4], row[5]}, BoxForm::CornerAndSize),
               names.empty() ? "pedestrian" : names[kind - 1], true, row[1]);
    const bool is_ignored = (row.size() > 6 && row[6] == 0) || (names.empty() && kind != 1);
    frame->objects->set(fields_.column(Field::box_column("iscrowd", DType::Int64)),
                        is_ignored ? 1 : 0);
    frame->objects->set(fields_.column(Field::box_column("visibility", DType::Float32)),
                        row.size() == 9 && row[8] >= 0 ? row[8] : 1);
  }

  /// The images of one folder that follow each other are a sequence.
  void read_jde(const fs::path& list) {
    fields_.is_in_fractions = true;
    first_identity_ = identities_;
    LineReader lines = files_.lines(list);
    for (std::string_view line; lines.next(line);) {
      if (trim(line).empty()) continue;
      const fs::path key = key_of(trim(line));
      const fs::path path = whole_path(plan_.images.folder / key);
      if (clips_.empty() || clips_.back().folder != path.parent_path())
        clips_.push_back({key.parent_path().string(), path.parent_path()});
      const std::string name = key.filename().string();
      Frame& frame = clips_.back().frames.emplace_back(Frame{name, number_in_name(name)});
      const fs::path labels = jde_labels_of(path);
      if (!files_.is_file(labels)) continue;
      LineReader rows = files_.lines(labels);
      for (std::string_view text; rows.next(text);) {
        const auto row =
            with_error_prefix([&] { return rows.place(); }, [&] { return numbers_in(text, 6); });
        if (row.empty()) continue;
        add_object(frame, to_corners({row[2], row[3], row[4], row[5]}, BoxForm::CenterAndSize),
                   cat(std::llround(row[0])), false, row[1]);
      }
    }
    if (!has_objects_)
      throw BadData(list.string() +
                    ": none of its images has labels; they belong in labels_with_ids");
  }

  void declare_fields() override {
    schema_.fields = {Field::image()};
    declare_label(clips_);
    if (has_objects_) {
      fields_.declare(schema_);
      schema_.metadata = Json{{"identities", identities_}}.dump();
    }
    has_times_ = std::ranges::all_of(clips_, [](const Clip& clip) { return clip.fps > 0; });
    declare_sequence(has_times_);
  }

  bool read(SourceItem& item) override {
    for (; place_ < taken_.size() && next_ == clips_[taken_[place_]].frames.size(); ++place_)
      next_ = 0;
    if (place_ == taken_.size()) return false;
    const Clip& clip = clips_[taken_[place_]];
    const Frame& frame = clip.frames[next_++];
    item.record.key = cat(clip.key, clip.key.empty() ? "" : "/", frame.name);
    item.image = clip.folder / frame.name;
    files_.mark_as_read(item.image);
    auto& values = item.record.fields;
    values[schema_.sequence] = Array::scalar(static_cast<std::int64_t>(taken_[place_]));
    values["frame_index"] = Array::scalar(frame.number);
    if (has_times_)
      values["timestamp"] =
          Array::scalar(static_cast<float>(static_cast<double>(frame.number) / clip.fps));
    item.guard([&] {
      if (clip.label) values[fields::kLabel] = Array::scalar(classes_.label_at(*clip.label));
      if (!has_objects_) return;
      Objects objects = frame.objects ? *frame.objects : Objects();
      for (std::int64_t& label : objects.labels) label = classes_.label_at(label);
      fields_.fill(std::move(objects), item);
    });
    return true;
  }

  std::deque<Clip> clips_;
  ObjectFields fields_;
  bool has_objects_ = false;
  bool has_times_ = false;
  std::int64_t first_identity_ = 0;
  std::int64_t identities_ = 0;
  /// The next item is this frame of the sequence at this place among those taken.
  std::size_t place_ = 0;
  std::size_t next_ = 0;
};

}  // namespace

fs::path jde_labels_of(const fs::path& image) {
  std::string path = fs::path(image).replace_extension(".txt").string();
  constexpr std::string_view kImages = "/images/";
  if (const std::size_t at = path.rfind(kImages); at != std::string::npos)
    return path.replace(at, kImages.size(), "/labels_with_ids/");
  return {};
}

std::unique_ptr<Source> open_frame_files(const PackRequest& request, SourcePlan plan) {
  return std::make_unique<FrameSource>(request, std::move(plan));
}

}  // namespace stoker
