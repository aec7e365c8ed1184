#pragma once

#include "model/report.h"

namespace metric_bisect {

// Removes user, host, path, argument and kernel names. It drops every field that can hold one, rather than
// search for them, and keeps metrics, versions, rules, codes and the availability image.
Report redacted(Report report);

}  // namespace metric_bisect
