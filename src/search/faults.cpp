#include "search/faults.h"

#include <algorithm>

namespace metric_bisect {
namespace {

// As many findings as fit on a screen.
constexpr std::size_t kMostClasses = 12;

bool are_alike(const Fault& a, const Fault& b, const std::vector<MetricSet>& groups) {
  if (a.block != 0 && b.block != 0) return a.block == b.block;
  if (a.outcome.signature != b.outcome.signature || a.set.size() != b.set.size()) return false;
  const MetricSet swapped = unite(subtract(a.set, b.set), subtract(b.set, a.set));
  const auto holds_both = [&](const MetricSet& group) { return is_subset(swapped, group); };
  return swapped.size() == 2 && std::any_of(groups.begin(), groups.end(), holds_both);
}

}  // namespace

void Faults::add(const Fault& fault) {
  if (fault.set.size() == 1) {
    alone.emplace(fault.set.front(), fault.outcome);
  } else if (std::none_of(conflicts.begin(), conflicts.end(),
                          [&](const Fault& known) { return known.set == fault.set; })) {
    conflicts.push_back(fault);
  }
}

void Faults::add(const Faults& more) {
  alone.insert(more.alone.begin(), more.alone.end());
  std::size_t blocks = 0;
  for (const Fault& known : conflicts) blocks = std::max(blocks, known.block);
  for (Fault conflict : more.conflicts) {
    if (conflict.block != 0) conflict.block += blocks;
    add(conflict);
  }
}

bool Faults::rule_out(const MetricSet& set) const {
  return std::any_of(conflicts.begin(), conflicts.end(), [&](const Fault& fault) {
    return is_subset(fault.set, set) || (fault.capacity != 0 && set.size() > fault.capacity);
  });
}

MetricSet Faults::failing_alone() const {
  MetricSet set;
  for (const auto& entry : alone) set.push_back(entry.first);
  return set;
}

bool Faults::alone_shows(const Signature& signature) const {
  return std::any_of(alone.begin(), alone.end(),
                     [&](const auto& entry) { return entry.second.shows(signature); });
}

bool Faults::a_conflict_shows(const Signature& signature) const {
  return std::any_of(conflicts.begin(), conflicts.end(),
                     [&](const Fault& fault) { return fault.outcome.shows(signature); });
}

std::size_t Faults::capacity() const {
  std::size_t least = 0;
  for (const auto& fault : conflicts) {
    if (fault.capacity != 0 && (least == 0 || fault.capacity < least)) least = fault.capacity;
  }
  return least;
}

std::vector<std::vector<Fault>> conflict_classes(const std::vector<Fault>& conflicts,
                                                 const std::vector<MetricSet>& groups) {
  std::vector<std::vector<Fault>> classes;
  for (const auto& fault : conflicts) {
    auto home = std::find_if(classes.begin(), classes.end(), [&](const auto& members) {
      return std::any_of(members.begin(), members.end(),
                         [&](const Fault& other) { return are_alike(fault, other, groups); });
    });
    if (home == classes.end()) home = classes.emplace(home);
    home->push_back(fault);
  }
  if (classes.size() <= kMostClasses) return classes;

  // So many are a limit on how many fit together, and listing them would tell no one anything.
  std::map<Signature, std::vector<Fault>> by_signature;
  for (const auto& fault : conflicts) by_signature[fault.outcome.signature].push_back(fault);
  classes.clear();
  for (auto& entry : by_signature) classes.push_back(std::move(entry.second));
  return classes;
}

}  // namespace metric_bisect
