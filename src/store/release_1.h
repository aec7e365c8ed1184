#pragma once

#include "model/report.h"

namespace metric_bisect {

// Release 1 stored its sentences with no redacted forms. This works those out for such a report, from the few
// sentences of that release that quote a path or a command. Other reports come back as they are.
Report with_redacted_forms(Report report);

}  // namespace metric_bisect
