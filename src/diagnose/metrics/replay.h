// Tells a program that replay breaks from metrics that make it die.
#pragma once

#include <optional>

#include "diagnose/inquiry.h"

namespace metric_bisect {

// The program died, hung or ran out of memory, as opposed to the profiler refusing.
bool program_broke(const Outcome& outcome);

// A program that survives one replay pass may not survive two. Gives the metrics that showed it, if unrelated
// sets of several passes all fail as `outcome` did.
std::optional<Strings> fails_whenever_replayed(const Inquiry& inquiry, const Outcome& outcome);

}  // namespace metric_bisect
