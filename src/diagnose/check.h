#pragma once

#include "diagnose/inquiry.h"

namespace metric_bisect {

// One probe of all the metrics or of each proposed group, or --repeat of them. It runs no control. A failure
// is narrowed only if it is the configuration stage's, where probes are quick and run nothing of the user's.
Answer check(const Inquiry& inquiry);

}  // namespace metric_bisect
