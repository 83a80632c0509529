#include "batch/rehearsal.h"

#include "batch/frames.h"
#include "batch/opening.h"
#include "dataset/dataset_impl.h"

namespace stoker {

std::size_t Rehearsal::read_ahead(const BatchSpec& spec, const SampleSeed& seed,
                                  const ReadContext& context) {
  std::size_t bytes = read_ahead_of_record(spec, seed, context);
  spec.pipeline.for_each_partner(seed, [&](const SampleSeed& partner) {
    bytes += read_ahead_of_record(spec, partner, context);
  });
  return bytes;
}

std::size_t Rehearsal::read_ahead_of_record(const BatchSpec& spec, SampleSeed seed,
                                            const ReadContext& context) {
  const std::size_t index = spec.order.index(seed.epoch, seed.position);
  seed.patch = spec.table.patch_of(index);
  if (spec.tracks.empty()) return rehearse(spec, nullptr, index, seed, context);
  std::size_t bytes = 0;
  for (const Frame& frame : frames_of(spec, index, seed)) {
    const Track& track = spec.tracks[frame.track];
    if (!track.picture.empty())
      bytes += rehearse(*track.spec, &track, frame.record, track.seed_for(seed), context);
  }
  return bytes;
}

std::size_t Rehearsal::rehearse(const BatchSpec& spec, const Track* track, std::size_t index,
                                const SampleSeed& seed, const ReadContext& context) {
  const Dataset::Impl& dataset = impl_of(spec.dataset);
  if (const auto whole = dataset.prefetch_unless_in_pieces(index, context)) return *whole;
  if (!spec.has_images) return 0;
  record_.pieces.work = {};
  try {
    dataset.with_record(
        index, record_,
        [&](const RecordView& view) {
          RecordView narrowed;
          if (track != nullptr && !track->narrow(view, narrowed)) return;
          open_sample(track != nullptr ? narrowed : view, spec, sample_);
          if (spec.pipeline.plan(sample_, seed)) sample_.announce();
        },
        context);
  } catch (const BadData&) {
    return 0;
  } catch (const UsageError&) {
    return 0;
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return record_.pieces.work.bytes_announced;
}

}  // namespace stoker
