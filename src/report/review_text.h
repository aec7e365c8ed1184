// The answer of check and group about a list, with the chips side by side.
#pragma once

#include "model/report.h"
#include "report/screen.h"

namespace metric_bisect {

// The remark's reason, and its substitute if it has one.
std::string describe(const Remark& remark);

// "3 of 25 metrics are left out. 2 are renamed." Empty if the groups hold the list just as it was given.
std::string describe_omissions(const Report& report);

// `labels` name the reports' chips as the user did. With `is_stored_plan`, each chip has a list of its own.
std::string to_grid(const std::vector<Report>& reports, const Strings& labels, bool is_stored_plan,
                    const Screen& screen);

}  // namespace metric_bisect
