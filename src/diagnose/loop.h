// The loop of a diagnosis.
#pragma once

#include "diagnose/remedies.h"

namespace metric_bisect {

// Tries the user's recipe, and edits it for as long as that gets it further. Whatever stops it, the
// resolution has what was proved until then. `start` has what had to be changed before the profiler could be
// opened.
Resolution resolve(const Inquiry& inquiry, const Request& request, const Edit& start);

}  // namespace metric_bisect
