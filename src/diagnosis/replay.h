// For a program that runs alone and breaks when profiled, where a known-good kernel does not.
#pragma once

#include <optional>

#include "diagnosis/prober.h"

namespace metric_bisect {

// The program itself died, as opposed to the profiler refusing.
bool suggests_replay(const Outcome& outcome);
// A program that survives one pass may not survive two. Gives the metrics that showed it, if unrelated sets
// of several passes all fail as `outcome` did.
std::optional<Strings> fails_whenever_replayed(Prober& prober, const Outcome& outcome);
// Names the kernel, and tries what may get round the failure that `metrics` gave.
Finding investigate_replay(Prober& prober, const RuleBase& rules, const Strings& metrics,
                           const Outcome& outcome);

}  // namespace metric_bisect
