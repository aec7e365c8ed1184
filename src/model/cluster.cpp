#include "model/cluster.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/invariant.h"

namespace metric_bisect {
namespace {

// What follows it, such as the profiler's own line, differs from node to node.
std::string first_sentence_of(const MachineCheck& check) {
  std::string text = check.detail.substr(0, std::min(check.detail.find(". "), check.detail.find(" (")));
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

ClusterSummary summarise(const std::vector<Checkup>& answers) {
  ClusterSummary summary;
  std::set<std::string> hosts;
  std::set<std::string> blocked;
  for (const Checkup& answer : answers) {
    hosts.insert(answer.host);
    if (answer.first_blocker() != nullptr) blocked.insert(answer.host);
    summary.is_passive = summary.is_passive || answer.is_passive;
  }
  summary.nodes = hosts.size();
  summary.unblocked = hosts.size() - blocked.size();

  std::map<std::tuple<MachineCheck::Level, std::optional<Category>, std::string>, std::size_t> places;
  for (const Checkup& answer : answers) {
    for (const MachineCheck& check : answer.checks) {
      const bool is_warning = check.level == MachineCheck::Level::warning && !blocked.contains(answer.host);
      if (&check != answer.first_blocker() && !is_warning) continue;
      const std::string cause = first_sentence_of(check);
      const auto [place, is_new] =
          places.try_emplace({check.level, check.category, cause}, summary.groups.size());
      if (is_new) summary.groups.push_back({check, cause});
      Strings& named = summary.groups[place->second].hosts;
      if (!contains(named, answer.host)) named.push_back(answer.host);
    }
  }
  std::stable_sort(summary.groups.begin(), summary.groups.end(), [](const NodeGroup& a, const NodeGroup& b) {
    return std::pair(a.check.level, a.hosts.size()) > std::pair(b.check.level, b.hosts.size());
  });
  return summary;
}

const Checkup& worst_of(const std::vector<Checkup>& answers) {
  INVARIANT(!answers.empty());
  const std::vector<NodeGroup> groups = summarise(answers).groups;
  const auto found = std::find_if(answers.begin(), answers.end(), [&](const Checkup& answer) {
    const MachineCheck* blocker = answer.first_blocker();
    return blocker != nullptr && blocker->detail == groups.front().check.detail;
  });
  return found == answers.end() ? answers.front() : *found;
}

}  // namespace metric_bisect
