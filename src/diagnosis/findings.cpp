#include "diagnosis/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "rules/advice.h"

namespace metric_bisect {
namespace {

// Finding the nearest name is slow, and past a few the list is from another chip or profiler.
constexpr std::size_t kMostSuggestions = 20;

// Finds the probes of a set.
class Evidence {
 public:
  explicit Evidence(const Report& report) : probes_(report.probes) {
    for (std::size_t id = 0; id < probes_.size(); ++id) {
      if (probes_[id].others.empty()) by_set_[to_ranges(probes_[id].set)].push_back(id);
    }
  }

  std::vector<std::size_t> of(const MetricSet& set) const {
    const auto found = by_set_.find(to_ranges(set));
    return found == by_set_.end() ? std::vector<std::size_t>{} : found->second;
  }

  void add(const MetricSet& set, Finding& finding) const {
    for (const std::size_t id : of(set)) finding.evidence.push_back(id);
  }

  // Among the runs in the stage where it failed.
  void count_runs(const MetricSet& set, Finding& finding) const {
    std::string stage;
    for (const std::size_t id : of(set)) {
      if (probes_[id].outcome.failed()) stage = probes_[id].stage;
    }
    for (const std::size_t id : of(set)) {
      finding.runs += probes_[id].stage == stage ? 1 : 0;
      finding.failed_runs += probes_[id].stage == stage && probes_[id].outcome.failed() ? 1 : 0;
    }
  }

 private:
  const std::vector<ProbeRecord>& probes_;
  std::map<std::string, std::vector<std::size_t>> by_set_;
};

std::string platform_of(const Report& report) {
  const auto found = report.machine.find("platform");
  return found == report.machine.end() ? "" : found->second;
}

// A rule's own cause is kept only where it says more than that something failed.
Finding recast(const RuleBase& rules, const Report& report, const Outcome& outcome, Category category,
               const std::string& shown) {
  Finding finding = explain_outcome(rules, outcome, platform_of(report));
  const bool rule_explains = names_a_cause(outcome.category) && rules.find(outcome.signature.rule) != nullptr;
  finding.cause = rule_explains ? fmt::format("{} {}", shown, finding.cause) : shown;
  if (!rule_explains || outcome.category != category)
    finding.fixes = rules.fixes_for(nullptr, category, platform_of(report));
  finding.category = category;
  return finding;
}

Finding conflict_finding(const std::vector<Fault>& faults, const RuleBase& rules, const Report& report,
                         const Evidence& evidence) {
  const Fault& first = faults.front();
  std::string shown = first.set.size() == 2 ? "Each passes alone." : "They pass with any one taken out.";
  if (!first.minimal)
    shown = fmt::format("{} fail together. The probes could not prove a minimal set.",
                        count_of(first.set.size(), "metric"));
  if (first.capacity != 0) {
    shown = fmt::format(
        "This is a capacity limit: every set tried of {} passed, and every one of {} failed, whichever "
        "metrics it held.",
        count_of(first.capacity, "metric"), first.capacity + 1);
  }
  Finding finding = recast(rules, report, first.outcome, Category::metric_conflict, shown);
  finding.capacity = first.capacity;
  evidence.count_runs(first.set, finding);
  for (const Fault& fault : faults) {
    evidence.add(fault.set, finding);
    if (!fault.minimal) continue;
    for (const Metric member : fault.set) evidence.add(subtract(fault.set, {member}), finding);
    (&fault == &first ? finding.minimal_set : finding.also.emplace_back()) =
        names_of(fault.set, report.metrics);
  }
  for (std::size_t id = 0; id < report.probes.size() && first.capacity != 0; ++id) {
    const std::size_t size = report.probes[id].set.size();
    if (size == first.capacity || size == first.capacity + 1) finding.evidence.push_back(id);
  }
  return finding;
}

}  // namespace

void suggest_names(const RuleBase& rules, const Catalog& catalog, const Strings& names, Finding& finding) {
  for (const auto& name : names) {
    if (catalog.empty() || catalog.knows(name) || contains(name, ":") ||
        finding.nearest.size() == kMostSuggestions)
      continue;
    const std::string successor = rules.successor_of(name);
    const bool has_successor = !successor.empty() && catalog.knows(split(successor, " ").front());
    finding.nearest[name] = has_successor ? successor : catalog.nearest_name(name);
  }
}

Finding finding_for(const RuleBase& rules, const Report& report, const Outcome& outcome) {
  Finding finding = explain_outcome(rules, outcome, platform_of(report));
  for (std::size_t id = 0; id < report.probes.size(); ++id) {
    if (report.probes[id].outcome.shows(outcome.signature)) finding.evidence.push_back(id);
  }
  return finding;
}

std::vector<Finding> findings_of(const Solution& solution, const RuleBase& rules, const Catalog& catalog,
                                 const Report& report) {
  const Evidence evidence(report);
  std::vector<MetricSet> groups;
  for (const Group& group : solution.groups.value_or(std::vector<Group>{})) groups.push_back(group.metrics);
  std::vector<Finding> findings;
  for (const auto& faults : conflict_classes(solution.faults.conflicts, groups))
    findings.push_back(conflict_finding(faults, rules, report, evidence));

  std::map<Signature, MetricSet> culprits;
  for (const auto& [metric, outcome] : solution.faults.alone) culprits[outcome.signature].push_back(metric);
  for (const auto& [signature, metrics] : culprits) {
    Finding finding =
        recast(rules, report, solution.faults.alone.at(metrics.front()), Category::bad_metric,
               metrics.size() == 1 ? "It fails with no other metric." : "Each fails with no other metric.");
    finding.metrics = names_of(metrics, report.metrics);
    finding.minimal_set = {finding.metrics.front()};
    evidence.count_runs({metrics.front()}, finding);
    for (const Metric metric : metrics) evidence.add({metric}, finding);
    suggest_names(rules, catalog, finding.metrics, finding);
    findings.push_back(std::move(finding));
  }
  for (Finding& finding : findings) {
    std::sort(finding.evidence.begin(), finding.evidence.end());
    finding.evidence.erase(std::unique(finding.evidence.begin(), finding.evidence.end()),
                           finding.evidence.end());
  }
  return findings;
}

Plan plan_of(const Solution& solution, std::string_view stage, const Report& report) {
  const Evidence evidence(report);
  Plan plan{.verified = stage == "configuration" ? "configuration" : "collection",
            .lower_bound = solution.lower_bound};
  for (const Group& group : solution.groups.value_or(std::vector<Group>{})) {
    plan.groups.push_back(
        {names_of(group.metrics, report.metrics), group.passes, evidence.of(group.metrics)});
  }
  for (const auto& [metric, outcome] : solution.faults.alone) {
    plan.excluded.push_back(
        {report.metrics[metric], outcome.signature.rule == kTooManyPasses ? kTooManyPasses : "fails-alone"});
  }
  for (const Metric metric : solution.held_back)
    plan.excluded.push_back({report.metrics[metric], "keep-together"});
  return plan;
}

Strings notes_on(const Behaviour& behaviour) {
  Strings notes;
  if (behaviour.flaky)
    notes.push_back(fmt::format(
        "The failure is flaky: one set both passed and failed. A pass was believed only after {} in a row.",
        behaviour.repeat));
  if (behaviour.stray_failure)
    notes.emplace_back(
        "A set failed once and then kept passing. That failure was not counted against any metric.");
  if (behaviour.non_monotonic)
    notes.emplace_back(
        "Failure is not monotonic here: a set failed, and a larger one passed. Use the groups exactly as "
        "they stand.");
  return notes;
}

}  // namespace metric_bisect
