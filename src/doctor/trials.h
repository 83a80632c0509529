#pragma once

#include "stoker/doctor.h"

namespace stoker {

/// Goes round the dataset again and again, unless `once`.
Trial run_trial(const Dataset& dataset, const Pipeline& pipeline, int workers,
                std::size_t batch_size, double seconds, DType dtype, bool once);

std::vector<int> usual_worker_counts();

/// Reads these records in turn until the time is up, and drops the rest from the list.
ReadRate time_reads(const Dataset& dataset, std::vector<std::size_t>& indices, double seconds);

/// Makes samples on this thread for about that long. The costliest step comes first.
std::vector<StepCost> time_steps(const Dataset& dataset, const Pipeline& pipeline, double seconds);

}  // namespace stoker
