#pragma once

// A sample of a sequence has several frames, and a record may have several cameras. Its fields are
// then parted into tracks. A track is made and collated as a batch of its own, with a row for each
// frame of each sample, so that all else in this folder sees single images. Its frames get the same
// seed, and so the same draws.

#include <memory>

#include "augment/working_sample.h"
#include "stoker/dataset.h"
#include "stoker/loader_options.h"
#include "store/record_format.h"

namespace stoker {

struct BatchSpec;

struct Track {
  /// The stored picture that its spec takes for the image, if it has one.
  std::string picture{};
  /// Its fields have one value for each of these frames, counted from the sample's own. If there
  /// are none, they have one for each frame of the clip.
  std::vector<int> offsets{0};
  std::size_t frames = 1;
  bool has_time_axis = false;
  /// The name that its "_is_pad" follows, or none.
  std::string padded{};
  /// Some records lack its picture.
  bool is_optional = false;
  std::shared_ptr<const BatchSpec> spec{};

  /// Narrows a record to the track's fields. Returns false if it lacks the picture.
  bool narrow(const RecordView& stored, RecordView& own) const;
  SampleSeed seed_for(SampleSeed of_sample) const;
};

/// Whether batches with these options need any.
bool needs_tracks(const Schema& schema, const PipelineSettings& settings,
                  const LoaderOptions& options);
/// Throws UsageError if the options or the steps do not fit the dataset. The first track has the
/// fields of the sample's own frame.
std::vector<Track> plan_tracks(const BatchSpec& whole, const LoaderOptions& options);

}  // namespace stoker
