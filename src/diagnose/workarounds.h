// A *workaround* gets the data in spite of a fault that cannot be mended: a kernel that breaks the program,
// launches that the profiler passes over, or the profiler itself. Each reads the findings, and proposes
// edits.
#pragma once

#include <span>

#include "diagnose/case.h"

namespace metric_bisect {

using Workaround = Edits (*)(const Case&, const Attempt&);

// The workarounds that are likely to lose least come first.
std::span<const Workaround> workarounds();

}  // namespace metric_bisect
