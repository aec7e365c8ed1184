// --like: somebody else's report, repeated with no GPU.
#pragma once

#include <string>

#include "model/report.h"

namespace metric_bisect {

// The file is a report, doctor's answer, or a bundle. Of several reports, it takes the first with a fault in
// the metrics, and then a log that blames some. doctor's answer gives the chip and the image where the report
// lacks them.
Report load_their_report(const std::string& path);

// The metrics to try. They are empty if the report has none that CUPTI could know.
Strings metrics_to_repeat(const Report& theirs);

// Says whether their fault showed, and takes out of `ours` every fix that is for another. With `is_own_list`,
// the user chose the metrics, and wants the fixes for those.
void compare_with(const Report& theirs, bool is_own_list, Report& ours);

}  // namespace metric_bisect
