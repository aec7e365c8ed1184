// Diagnoses a profiler that the user's script calls, by running the script with script_shim.h first on its
// PATH.
#pragma once

#include <optional>

#include "cli/options.h"
#include "model/report.h"
#include "probing/job.h"

namespace metric_bisect {

struct ScriptDiagnosis {
  std::optional<Report> report;  // none if the diagnosis inside refused its input
  int status = 0;
};

// The script is ended at the first command that is not ok. Nothing if it ended without calling a profiler.
std::optional<ScriptDiagnosis> diagnose_in_script(const Job& job, const Arguments& arguments);

}  // namespace metric_bisect
