// An *investigator* looks at an attempt, and may run probes. It returns what those prove, and edits to try.
// It changes nothing, and knows nothing of the other investigators but their findings.
#pragma once

#include "diagnose/case.h"

namespace metric_bisect {

struct Lead {
  Answer proved;
  Edits edits;  // the likeliest first
};

using Investigator = Lead (*)(const Case&, const Attempt&);

// framework.cpp
Lead investigate_framework(const Case& known, const Attempt& attempt);

// tracing.cpp
Lead investigate_environment_of_nsys(const Case& known, const Attempt& attempt);
Lead investigate_tracing(const Case& known, const Attempt& attempt);

// hints.cpp: what the message, a rule or one trace suggests.
Lead follow_hints(const Case& known, const Attempt& attempt);
Lead try_options_of_rule(const Case& known, const Attempt& attempt);
Lead check_clean_run(const Case& known, const Attempt& attempt);

// options.cpp
Lead search_options(const Case& known, const Attempt& attempt);
// For a failure that these options cause. `cause` may be empty.
Finding finding_for_options(const Case& known, const Attempt& failed, const Strings& options,
                            const Messages& cause);
// A back end's edit of a command, as an edit of the whole recipe that proves `finding`.
Edit applied_to(const Case& known, const Recipe& recipe, Edit edit, const Finding& finding);

// metrics.cpp
Lead settle_configuration_first(const Case& known, const Attempt& attempt);
Lead try_named_metrics(const Case& known, const Attempt& attempt);
Lead search_metrics_on_builtin_kernel(const Case& known, const Attempt& attempt);
Lead search_metrics_on_program(const Case& known, const Attempt& attempt);

// ending.cpp: a program that is slow, has no end, or fails only now and then.
Lead investigate_ending(const Case& known, const Attempt& attempt);
Lead repeat_failure(const Case& known, const Attempt& attempt);

// environment.cpp
Lead investigate_environment(const Case& known, const Attempt& attempt);

// reach.cpp
Lead reach_missed_kernels(const Case& known, const Attempt& attempt);

// kernels.cpp
Lead try_named_kernel(const Case& known, const Attempt& attempt);
// For a program that the search of the metrics has shown to break when it is profiled.
Answer search_kernels(const Case& known, const Recipe& recipe, const BrokenRun& broken);

}  // namespace metric_bisect
