#include "model/triage.h"

#include <algorithm>
#include <array>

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

std::string_view name_of(MachineCheck::Level level) {
  constexpr std::array kNames = {"ok", "note", "warning", "blocker"};
  return kNames.at(static_cast<std::size_t>(level));
}

}  // namespace metric_bisect
