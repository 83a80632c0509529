#include "sources/formats/decoded.h"

#include "base/errors.h"
#include "base/wording.h"
#include "sources/formats/formats.h"
#include "sources/sequence_source.h"
#include "text/text.h"

namespace stoker {
namespace {

class DecodedSource final : public SequenceSource {
 public:
  using SequenceSource::SequenceSource;

  void survey() override {
    const bool is_lerobot = plan_.format == "lerobot";
    has_exact_lengths_ = is_lerobot;
    for (const fs::path& list : plan_.lists) read_list(list);
    if (!is_lerobot) {
      for (const fs::path& root : plan_.files) find_videos(root);
    }
    if (request_.wants_only_classes) return;
    const std::string place = request_.path.string();
    if (!plan_.mounts.empty())
      throw BadData(place + ": videos are not read in an archive; unpack it");
    if (!sequence_opener()) {
      throw UsageError(
          cat(place, ": videos are read through Python; ",
              worded("use the folder2lmdb of Stoker's Python package", "use stoker.pack()")));
    }
    std::vector<fs::path> paths = is_lerobot ? plan_.files : std::vector<fs::path>();
    for (const Video& video : videos_) paths.push_back(video.path);
    if (paths.empty()) throw BadData(place + ": it holds no videos; check the path");
    decoded_ =
        with_error_prefix([&] { return request_.path.string(); },
                          [&] { return sequence_opener()(plan_.format, paths, plan_.split); });
    for (std::size_t i = 0; i < decoded_.lengths.size(); ++i)
      add_sequence(videos_.empty() ? cat(decoded_.lengths[i]) : videos_[i].key,
                   decoded_.lengths[i]);
    specimens_ = std::move(decoded_.specimens);
  }

 private:
  struct Video {
    std::string key;
    fs::path path;
    /// What ClassList::see() has returned.
    std::optional<std::size_t> label{};
  };

  void find_videos(const fs::path& root) {
    if (files_.is_file(root)) return videos_.push_back({root.filename().string(), root});
    for (const Listing* folder : files_.folders_below(root)) {
      for (const Listing::Entry& file : folder->files) {
        if (!has_video_extension(file.name)) continue;
        const fs::path path = folder->path / file.name;
        Video& video = videos_.emplace_back(Video{path_within(path, root), path});
        if (folder->path != root)
          video.label = classes_.see(video.key.substr(0, video.key.find('/')), true);
        files_.mark_as_read(path);
      }
    }
  }

  void read_list(const fs::path& list) {
    LineReader lines = files_.lines(list);
    for (std::string_view line; lines.next(line);) {
      if (trim(line).empty()) continue;
      const auto [name, label] = video_and_rest(trim(line));
      const auto values = words(label, " \t,;");
      if (name.empty() || (values.size() > 1 && parse_number(values[0])))
        throw BadData(lines.place() + ": it is not a video's path and one label; write it so");
      videos_.push_back({key_of(name), whole_path(plan_.images.folder / key_of(name))});
      if (!label.empty()) videos_.back().label = classes_.see(label, false);
    }
  }

  void declare_fields() override {
    if (!decoded_.schema.empty()) {
      schema_ = Schema::from_json(decoded_.schema);
      for (const Listing* folder : files_.folders_below(plan_.files.at(0))) {
        for (const Listing::Entry& file : folder->files) {
          if (is_among(extension_of(file.name), ".json .jsonl .parquet .mp4"))
            files_.mark_as_read(folder->path / file.name);
        }
      }
      return;
    }
    schema_.fields = {Field::image()};
    declare_label(videos_);
    declare_sequence(true);
  }

  bool read(SourceItem& item) override {
    if (!next_) next_ = decoded_.read(taken_);
    const std::optional<std::size_t> number = next_(item);
    if (!number) return false;
    item.origin = (videos_.empty() ? request_.path : videos_[*number].path).string();
    if (videos_.empty() || !item.problem.empty()) return true;
    const Video& video = videos_[*number];
    item.record.key = cat(video.key, "/", item.record.key);
    item.record.fields[schema_.sequence] = Array::scalar(static_cast<std::int64_t>(*number));
    item.guard([&] {
      if (video.label)
        item.record.fields[fields::kLabel] = Array::scalar(classes_.label_at(*video.label));
    });
    return true;
  }

  std::vector<Video> videos_;
  DecodedSequences decoded_;
  DecodedSequences::Next next_;
};

}  // namespace

SequenceOpener& sequence_opener() {
  static SequenceOpener opener;
  return opener;
}

bool has_video_extension(std::string_view name) {
  return is_among(extension_of(name), ".mp4 .avi .mkv .mov .webm .m4v .mpg .mpeg .wmv .flv .3gp");
}

std::pair<std::string_view, std::string_view> video_and_rest(std::string_view line) {
  constexpr std::string_view kSeparators = " \t,;";
  for (std::size_t end = 0; end < line.size();) {
    end = std::min(line.find_first_of(kSeparators, end + 1), line.size());
    if (has_video_extension(line.substr(0, end)))
      return {line.substr(0, end), trim(line.substr(std::min(end + 1, line.size())))};
  }
  return {};
}

std::unique_ptr<Source> open_decoded(const PackRequest& request, SourcePlan plan) {
  return std::make_unique<DecodedSource>(request, std::move(plan));
}

}  // namespace stoker
