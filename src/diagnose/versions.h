#pragma once

#include "diagnose/inquiry.h"

namespace metric_bisect {

// Answers "would another toolkit fix it?": tries each finding's minimal set with each of the job's other
// versions. A finding with no set, or an answer with no finding, is tried with all of `metrics`. `first` is
// the target that gave the answer.
Answer with_other_versions(Answer answer, const Job& job, const Target& first, const Strings& metrics,
                           const Tools& tools, Executor& executor);

}  // namespace metric_bisect
