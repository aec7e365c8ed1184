#include "model/triage.h"

#include <algorithm>

namespace metric_bisect {

std::vector<std::pair<Verdict, std::size_t>> count_verdicts(const std::vector<LogExplanation>& logs) {
  std::map<Verdict, std::size_t> counts;
  for (const auto& log : logs) ++counts[log.verdict];
  std::vector<std::pair<Verdict, std::size_t>> sorted(counts.begin(), counts.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
    return std::pair(b.second, name_of(a.first)) < std::pair(a.second, name_of(b.first));
  });
  return sorted;
}

const MachineCheck* Checkup::first_blocker() const {
  const auto found = std::find_if(checks.begin(), checks.end(), [](const MachineCheck& check) {
    return check.level == MachineCheck::Level::blocker;
  });
  return found == checks.end() ? nullptr : &*found;
}

Verdict Checkup::verdict() const {
  const MachineCheck* blocker = first_blocker();
  return blocker == nullptr ? Verdict{} : Verdict::of(blocker->category.value_or(Category::unknown));
}

}  // namespace metric_bisect
