// Holds a plan to a tool's limit on the metrics in a group.
#pragma once

#include "listing/chip_library.h"
#include "report/consumers.h"

namespace metric_bisect {

// Splits each larger group, and checks the parts at the configuration stage. Throws a UserError if metrics
// that must stay together are too many.
void split_large_groups(const Consumer& consumer, ChipLibrary& library, Report& report);

}  // namespace metric_bisect
