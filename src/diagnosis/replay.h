// For a program that runs alone and breaks when profiled, where a known-good kernel does not.
#pragma once

#include <optional>

#include "diagnosis/inquiry.h"

namespace metric_bisect {

// A program that survives one replay pass may not survive two. Gives the metrics that showed it, if unrelated
// sets of several passes all fail as `outcome` did.
std::optional<Strings> fails_whenever_replayed(const Inquiry& inquiry, const Outcome& outcome);
// Names the kernel, and tries what may get round the failure that `metrics` gave. `kernels` are those of the
// trace.
Answer investigate_replay(const Inquiry& inquiry, const std::vector<KernelSummary>& kernels,
                          const Strings& metrics, const Outcome& outcome);

}  // namespace metric_bisect
