#include "model/triage.h"

#include <algorithm>
#include <array>

namespace metric_bisect {

std::vector<std::pair<std::string, std::size_t>> count_verdicts(const std::vector<LogExplanation>& logs) {
  std::map<std::string, std::size_t> counts;
  for (const auto& log : logs) ++counts[log.verdict];
  std::vector<std::pair<std::string, std::size_t>> sorted(counts.begin(), counts.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  return sorted;
}

std::string_view name_of(MachineCheck::Level level) {
  constexpr std::array kNames = {"ok", "note", "warning", "blocker"};
  return kNames.at(static_cast<std::size_t>(level));
}

}  // namespace metric_bisect
