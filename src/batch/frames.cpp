#include "batch/frames.h"

#include <cmath>

#include "base/streams.h"
#include "base/wording.h"
#include "batch/batch_spec.h"

namespace stoker {
namespace {

double least_stride(const steps::Clip& clip, const Sequence& sequence) {
  return clip.fps == 0 ? clip.stride : sequence.fps / clip.fps;
}

/// The last frame at which a clip may start.
std::int64_t last_start(const steps::Clip& clip, double stride, const Sequence& sequence) {
  const double room =
      static_cast<double>(sequence.length) - 1 - std::round((clip.length - 1) * stride);
  return static_cast<std::int64_t>(std::max(room, 0.0));
}

/// The frames count from the sequence's start, and may lie past its end. The sample belongs to the
/// frame `own`, and is that one's clip of this number.
std::vector<std::int64_t> draw_clip(const steps::Clip& clip, const Sequence& sequence,
                                    std::int64_t own, int number, Random random) {
  const auto length = static_cast<std::int64_t>(sequence.length);
  std::vector<std::int64_t> frames(clip.length);
  if (clip.stride == 0 && clip.fps == 0) {
    for (int t = 0; t < clip.length; ++t) {
      const double within = clip.random ? random.uniform() : (number + 0.5) / clip.count;
      frames[t] = std::min(
          static_cast<std::int64_t>((t + within) * static_cast<double>(length) / clip.length),
          length - 1);
    }
    return frames;
  }
  double stride = least_stride(clip, sequence);
  if (clip.max_stride > 0 && clip.random) {
    const std::int64_t fitting = (length - 1 - own) / std::max(clip.length - 1, 1);
    stride = random.between(clip.stride, static_cast<int>(std::clamp<std::int64_t>(
                                             fitting, clip.stride, clip.max_stride)));
  }
  const auto last = static_cast<double>(last_start(clip, stride, sequence));
  auto start = static_cast<double>(own);
  if (clip.count > 0 && clip.random) {
    start = std::min(std::floor((number + random.uniform()) * (last + 1) / clip.count), last);
  } else if (clip.count > 0) {
    start = clip.count == 1 ? std::floor(last / 2) : std::round(number * last / (clip.count - 1));
  }
  for (int t = 0; t < clip.length; ++t)
    frames[t] = std::llround(std::min(start + t * stride, 1e18));
  return frames;
}

}  // namespace

std::vector<Sequence> required_sequences(const Dataset& records) {
  if (!records.schema().sequence.empty()) return records.sequences();
  throw UsageError(
      cat(records.path().string(),
          ": its records are no frames, so they have no clips or windows; pack folders "
          "of frames with ",
          option_with("format", "frames"), ", or tell a Writer the field of the sequence"));
}

std::vector<std::size_t> count_clips(const Dataset& records, const steps::Clip& clip) {
  std::vector<std::size_t> counts(records.size());
  for (const Sequence& sequence : required_sequences(records)) {
    if (clip.fps != 0 && sequence.fps == 0 && sequence.length > 1) {
      throw UsageError(cat(records.path().string(), ": the frames from record ", sequence.first,
                           " on have no timestamps; give the clip a stride in place of fps"));
    }
    counts[sequence.first] = clip.count;
    if (clip.count == 0)
      std::fill_n(&counts[sequence.first],
                  last_start(clip, least_stride(clip, sequence), sequence) + 1, 1);
  }
  return counts;
}

std::vector<Frame> frames_of(const BatchSpec& spec, std::size_t sample, const SampleSeed& seed) {
  const std::size_t record = spec.table.record_of(sample);
  const Sequence sequence =
      spec.sequences
          ? *(std::ranges::upper_bound(*spec.sequences, record, {}, &Sequence::first) - 1)
          : Sequence{record, 1};
  std::vector<std::int64_t> clip{static_cast<std::int64_t>(record - sequence.first)};
  if (const auto& step = spec.settings().clip) {
    clip = draw_clip(*step, sequence, clip[0], spec.table.patch_of(sample),
                     {seed.seed, seed.epoch, seed.position, stream::kClip});
  }
  std::vector<Frame> frames;
  for (std::size_t track = 0; track < spec.tracks.size(); ++track) {
    const std::vector<int>& offsets = spec.tracks[track].offsets;
    for (std::size_t place = 0; place < spec.tracks[track].frames; ++place) {
      const std::int64_t wanted = offsets.empty() ? clip[place] : clip[0] + offsets[place];
      const std::int64_t nearest =
          std::clamp<std::int64_t>(wanted, 0, static_cast<std::int64_t>(sequence.length) - 1);
      frames.push_back({sequence.first + nearest, track, place, nearest != wanted});
    }
  }
  // A record's pictures come first, since they need it read in any case.
  std::ranges::sort(frames, {}, [&](const Frame& frame) {
    return std::tuple(frame.record, spec.tracks[frame.track].picture.empty(), frame.track,
                      frame.place);
  });
  return frames;
}

}  // namespace stoker
