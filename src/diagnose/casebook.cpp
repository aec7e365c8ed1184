#include "diagnose/casebook.h"

#include <algorithm>

namespace metric_bisect {

void Casebook::add(const Answer& answer) {
  for (const Finding& finding : answer.findings) add(finding);
  for (const Message& message : answer.notes) note(message);
  if (answer.plan) answer_.plan = answer.plan;
  append(answer_.smallest_failure, answer.smallest_failure);
  if (answer.stop) throw Stopped(*answer.stop);
}

bool Casebook::has_tried(const Recipe& recipe) const {
  return std::any_of(attempts_.begin(), attempts_.end(), [key = key_of(recipe)](const Attempt& attempt) {
    return attempt.outcome && key_of(attempt.recipe) == key;
  });
}

Strings Casebook::metrics_that_fail_alone() const {
  Strings metrics;
  for (const Finding& finding : answer_.findings) {
    if (const auto* alone = finding.as<FailsAlone>()) append(metrics, alone->metrics);
  }
  return metrics;
}

}  // namespace metric_bisect
