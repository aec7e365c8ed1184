#pragma once

#include "diagnose/inquiry.h"

namespace metric_bisect {

// One probe of all the metrics, or --repeat of them. It narrows nothing and runs no control.
Answer check(const Inquiry& inquiry);

}  // namespace metric_bisect
