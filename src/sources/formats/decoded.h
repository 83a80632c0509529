#pragma once

// Stoker links to no video decoder, so the Python package reads videos and LeRobot's episodes.

#include "sources/source.h"

namespace stoker {

struct DecodedSequences {
  /// Fills an item with the next frame, or with its sequence's problem, and returns the number of
  /// that sequence. It gives nothing at the end.
  using Next = std::function<std::optional<std::size_t>(SourceItem&)>;

  /// As JSON. It is empty for videos, whose frames have an "image", a "frame_index" and a
  /// "timestamp".
  std::string schema;
  /// Those of videos are estimates.
  std::vector<std::size_t> lengths;
  std::vector<Record> specimens;
  /// Starts to read these sequences.
  std::function<Next(const std::vector<std::size_t>&)> read;
};

/// It is given the format "videos" with their files, or "lerobot" with its folder, and the split.
using SequenceOpener = std::function<DecodedSequences(
    const std::string& format, const std::vector<fs::path>& paths, const std::string& split)>;

/// The one of this process, which is empty until a program sets it.
SequenceOpener& sequence_opener();

bool has_video_extension(std::string_view name);
/// A line of a list that starts with a video's path, as that path and the rest. Both are empty for
/// any other line.
std::pair<std::string_view, std::string_view> video_and_rest(std::string_view line);

}  // namespace stoker
