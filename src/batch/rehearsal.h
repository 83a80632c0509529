#pragma once

// Which part of a large record a sample needs is known only once its steps have drawn their crops.
// Those draws are a hash of the sample's position, so the steps can be run ahead of time, on the
// record's head alone, as far as they only plan. What is planned by then holds all that the sample
// will decode, and the storage is told of just that.

#include "batch/batch_spec.h"
#include "store/reader.h"

namespace stoker {

/// One per thread; it keeps its memory from sample to sample.
class Rehearsal {
 public:
  Rehearsal() { sample_.only_announces = true; }

  /// Asks for what this sample and its partners need beyond their records' heads, and returns those
  /// bytes. It passes over damage, which the sample itself reports in its turn.
  std::size_t read_ahead(const BatchSpec& spec, const SampleSeed& seed, const ReadContext& context);

 private:
  std::size_t read_ahead_of_record(const BatchSpec& spec, SampleSeed seed,
                                   const ReadContext& context);

  /// `spec` is the track's, if there is one.
  std::size_t rehearse(const BatchSpec& spec, const Track* track, std::size_t index,
                       const SampleSeed& seed, const ReadContext& context);

  RecordBuffer record_;
  WorkingSample sample_;
};

}  // namespace stoker
