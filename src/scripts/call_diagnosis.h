// Diagnoses one call of a script as if the user had typed it, with its variables, its folder and its input.
#pragma once

#include <optional>

#include "diagnose/diagnose.h"
#include "scripts/call.h"

namespace metric_bisect {

struct CallAnswer {
  ScriptCall call;
  std::optional<Diagnosis> diagnosis;  // if it was run again, whatever came of that
  Messages notes;                      // that say what the user can do about a call with no diagnosis
};

// `job` is the script's, with what is left of its budgets. A call that worked is run again only for its rows.
CallAnswer answer_call(const RecordedCall& call, std::size_t number, Job job, const RuleBase& rules);

}  // namespace metric_bisect
