#pragma once

// Which frames of its sequence a sample has.

#include "batch/tracks.h"

namespace stoker {

/// One row of one track.
struct Frame {
  std::size_t record;
  std::size_t track;
  /// Its place among the sample's frames in that track.
  std::size_t place;
  /// Whether it stands for a frame beyond the sequence.
  bool is_pad;
};

/// Throws UsageError, which names the remedy, if the records are no frames.
std::vector<Sequence> required_sequences(const Dataset& records);
/// For each record, how many clips count as its samples. Throws UsageError if they need a rate that
/// is unknown.
std::vector<std::size_t> count_clips(const Dataset& records, const steps::Clip& clip);
/// The frames of all the spec's tracks, in the order of their records.
std::vector<Frame> frames_of(const BatchSpec& spec, std::size_t sample, const SampleSeed& seed);

}  // namespace stoker
