// Splits a plan's groups for a tool that takes each whole or not at all.
#pragma once

#include "listing/chip_library.h"
#include "report/consumers.h"

namespace metric_bisect {

// Keeps each group within the tool's limit on metrics, and parts the units that devices often hide from the
// rest, which would fail with them. The parts are checked at the configuration stage. Throws a UserError if
// metrics that must stay together are too many.
void split_groups_for(const Consumer& consumer, ChipLibrary& library, Report& report);

}  // namespace metric_bisect
