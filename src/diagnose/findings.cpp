#include "diagnose/findings.h"

#include <algorithm>
#include <map>

#include "model/metric_name.h"
#include "model/name_suggestion.h"
#include "probing/machine.h"
#include "rules/advice.h"

namespace metric_bisect {
namespace {

// Finding the nearest name is slow, and past a few the list is from another chip or profiler.
constexpr std::size_t kMostSuggestions = 20;

// Finds the probes of a set.
class Evidence {
 public:
  explicit Evidence(const Inquiry& inquiry)
      : probes_(inquiry.executor.probes()), first_(inquiry.first_probe) {
    for (std::size_t id = first_; id < probes_.size(); ++id) {
      if (probes_[id].others.empty()) by_set_[probes_[id].set].push_back(id);
    }
  }

  std::vector<std::size_t> of(const MetricSet& set) const {
    const auto found = by_set_.find(MetricRanges(set));
    return found == by_set_.end() ? std::vector<std::size_t>{} : found->second;
  }

  void add(const MetricSet& set, Finding& finding) const {
    for (const std::size_t id : of(set)) finding.evidence.push_back(id);
  }

  // Where the set last failed.
  Stage stage_of(const MetricSet& set) const {
    Stage stage = Stage::program;
    for (const std::size_t id : of(set)) {
      if (probes_[id].outcome.failed()) stage = probes_[id].stage;
    }
    return stage;
  }

  RunCount runs_of(const MetricSet& set) const {
    const Stage stage = stage_of(set);
    RunCount count;
    for (const std::size_t id : of(set)) {
      if (probes_[id].stage != stage) continue;
      ++count.runs;
      if (probes_[id].outcome.failed()) ++count.failures;
    }
    return count;
  }

  // The probes at the limit and just over it. Nothing if any probe of the stage speaks against the limit.
  std::optional<std::vector<std::size_t>> of_capacity(const Fault& fault) const {
    const Stage stage = stage_of(fault.set);
    std::vector<std::size_t> ids;
    for (std::size_t id = first_; id < probes_.size(); ++id) {
      if (probes_[id].stage != stage) continue;
      const std::size_t size = probes_[id].set.size();
      const Outcome& outcome = probes_[id].outcome;
      if (size == fault.capacity && !outcome.succeeded()) return std::nullopt;
      if (size > fault.capacity && outcome.succeeded()) return std::nullopt;
      if (size == fault.capacity || size == fault.capacity + 1) ids.push_back(id);
    }
    return ids;
  }

 private:
  const std::vector<ProbeRecord>& probes_;
  std::size_t first_;
  std::map<MetricRanges, std::vector<std::size_t>> by_set_;
};

// A rule's own cause is kept only where it says more than that something failed.
Finding recast(const Inquiry& inquiry, const Outcome& outcome, Category category, const Message& shown) {
  Finding finding = explain_outcome(inquiry.rules, outcome, inquiry.setting);
  const bool rule_explains =
      names_a_cause(outcome.category) && inquiry.rules.find(outcome.signature.rule) != nullptr;
  if (!rule_explains) finding.cause.clear();
  finding.cause.insert(finding.cause.begin(), shown);
  if (!rule_explains || outcome.category != category)
    finding.fixes = inquiry.rules.fixes_for({}, category, inquiry.setting);
  finding.category = category;
  return finding;
}

Message what_was_shown(const Fault& fault) {
  if (!fault.minimal)
    return say("{} fail together. The probes could not prove a minimal set.",
               count_of(fault.set.size(), "metric"));
  if (fault.set.size() > 2 && fault.has_substitutes)
    return say(
        "They pass with any one taken out. Many other sets fail in this way too, as when metrics share a "
        "limited number of slots.");
  return fault.set.size() == 2 ? say("Each passes alone.") : say("They pass with any one taken out.");
}

Finding conflict_finding(const Inquiry& inquiry, const std::vector<Fault>& faults, const Evidence& evidence) {
  const Fault& first = faults.front();
  const auto at_limit = first.capacity == 0 ? std::nullopt : evidence.of_capacity(first);
  const Message shown = at_limit ? say("This is a capacity limit: every set tried of {} passed, and every "
                                       "one of {} failed, whichever metrics it held.",
                                       count_of(first.capacity, "metric"), std::to_string(first.capacity + 1))
                                 : what_was_shown(first);
  Finding finding = recast(inquiry, first.outcome, Category::metric_conflict, shown);
  finding.own_runs = evidence.runs_of(first.set);
  finding.evidence = at_limit.value_or(std::vector<std::size_t>{});

  Conflict conflict;
  for (const Fault& fault : faults) {
    evidence.add(fault.set, finding);
    if (!fault.minimal) continue;
    for (const Metric member : fault.set) evidence.add(subtract(fault.set, {member}), finding);
    if (&fault == &first) {
      conflict.minimal_set = names_of(fault.set, inquiry.metrics);
    } else {
      conflict.also.push_back(names_of(fault.set, inquiry.metrics));
    }
  }
  finding.detail = at_limit ? FindingDetail(CapacityLimit{first.capacity, conflict}) : conflict;
  return finding;
}

Finding alone_finding(const Inquiry& inquiry, const MetricSet& metrics, const Outcome& outcome,
                      const Evidence& evidence) {
  Finding finding = finding_for_bad_metrics(inquiry, names_of(metrics, inquiry.metrics), outcome);
  finding.own_runs = evidence.runs_of({metrics.front()});
  for (const Metric metric : metrics) evidence.add({metric}, finding);
  return finding;
}

Finding untold_finding(const Inquiry& inquiry, const MetricSet& metrics, const Evidence& evidence) {
  Finding finding{.signature = {kCannotTell},
                  .cause = {say("The command could not tell about it, alone or beside metrics that pass. So "
                                "it is left out, and not blamed.")},
                  .detail = CannotTell{names_of(metrics, inquiry.metrics)}};
  for (const Metric metric : metrics) evidence.add({metric}, finding);
  return finding;
}

std::vector<Finding> findings_of(const Inquiry& inquiry, const Solution& solution, const Evidence& evidence) {
  std::vector<MetricSet> groups;
  for (const Group& group : solution.groups.value_or(std::vector<Group>{})) groups.push_back(group.metrics);
  std::vector<Finding> findings;
  for (const auto& faults : conflict_classes(solution.faults.conflicts, groups))
    findings.push_back(conflict_finding(inquiry, faults, evidence));

  std::map<Signature, MetricSet> culprits;
  for (const auto& [metric, outcome] : solution.faults.alone) culprits[outcome.signature].push_back(metric);
  for (const auto& [signature, metrics] : culprits)
    findings.push_back(alone_finding(inquiry, metrics, solution.faults.alone.at(metrics.front()), evidence));
  if (!solution.untold.empty()) findings.push_back(untold_finding(inquiry, solution.untold, evidence));

  for (Finding& finding : findings) {
    if (const Strings set = minimal_set_of(finding);
        !set.empty() && inquiry.profiler.as_program() != nullptr && !inquiry.target.program.empty())
      finding.reproducer =
          inquiry.profiler.commands_for(inquiry.recipe_for(Stage::program, inquiry.items_of(set))).front();
    if (solution.behaviour.noisy || solution.behaviour.flaky)
      finding.background = solution.behaviour.background;
    std::sort(finding.evidence.begin(), finding.evidence.end());
    finding.evidence.erase(std::unique(finding.evidence.begin(), finding.evidence.end()),
                           finding.evidence.end());
  }
  return findings;
}

Plan plan_of(const Inquiry& inquiry, const Solution& solution, Stage stage, const Evidence& evidence) {
  Plan plan{.verified = stage == Stage::configuration ? Verified::configuration : Verified::collection,
            .lower_bound = lower_bound_of(solution)};
  for (const Group& group : solution.groups.value_or(std::vector<Group>{})) {
    plan.groups.push_back(
        {names_of(group.metrics, inquiry.metrics), group.replay_passes, evidence.of(group.metrics)});
  }
  const auto exclude = [&](Metric metric, ExclusionReason reason) {
    plan.excluded.push_back({inquiry.metrics[metric], reason});
  };
  for (const auto& [metric, outcome] : solution.faults.alone)
    exclude(metric, outcome.shows({kTooManyPasses}) ? ExclusionReason::too_many_passes
                                                    : ExclusionReason::fails_alone);
  for (const Metric metric : solution.held_back) exclude(metric, ExclusionReason::keep_together);
  for (const Metric metric : solution.untold) exclude(metric, ExclusionReason::cannot_tell);
  return plan;
}

Messages notes_on(const Behaviour& behaviour) {
  Messages notes;
  const RunCount good = behaviour.background;
  if (behaviour.flaky)
    notes.push_back(say(
        "The failure is flaky: one set both passed and failed. A pass was believed only after {} in a row.",
        std::to_string(behaviour.repeat)));
  if (behaviour.noisy)
    notes.push_back(
        say("Sets that are known to be good failed in {} of {}. Such failures were not counted against any "
            "metric.",
            std::to_string(good.failures), count_of(good.runs, "run")));
  if (behaviour.non_monotonic)
    notes.push_back(
        say("Failure is not monotonic here: a set failed, and a larger one passed. Use the groups exactly as "
            "they stand."));
  return notes;
}

}  // namespace

std::optional<Suggestion> suggest_name(const Catalog& catalog, const RuleBase& rules,
                                       const std::string& name) {
  if (const std::optional<std::string> successor = rules.successor_of(name)) {
    // NVIDIA's table is older than some chips, which have renamed the successor in turn.
    Suggestion suggestion{*successor, true};
    for (const auto& member : names_in_formula(*successor)) {
      if (catalog.knows(member)) continue;
      const std::string renamed = likely_same_metric(catalog, member);
      if (renamed.empty()) return std::nullopt;
      suggestion = {replace_all(suggestion.text, member, renamed), false};
    }
    return suggestion;
  }
  const std::string guess = likely_same_metric(catalog, name);
  return guess.empty() ? std::nullopt : std::optional(Suggestion{guess});
}

std::map<std::string, Suggestion> nearest_names(const Inquiry& inquiry, const Strings& names) {
  const Catalog& catalog = inquiry.profiler.catalog();
  std::map<std::string, Suggestion> nearest;
  std::size_t searches = 0;
  for (const auto& name : names_of_kind(inquiry.items_of(names), ItemKind::metric)) {
    if (catalog.empty() || catalog.knows(name)) continue;
    if (!inquiry.rules.successor_of(name) && ++searches > kMostSuggestions) continue;
    if (const auto suggestion = suggest_name(catalog, inquiry.rules, name)) nearest[name] = *suggestion;
  }
  return nearest;
}

Finding finding_for_block(const Blocked& blocked, const RuleBase& rules) {
  Finding finding = explain_outcome(rules, blocked.outcome, {detect_platform()});
  // Advice for this very chip or build replaces the rule's general advice.
  const bool is_general =
      rules.find(finding.signature.rule) == nullptr || finding.category == Category::unsupported_gpu;
  if (!blocked.fixes.empty() && is_general) finding.fixes.clear();
  append(finding.fixes, blocked.fixes);
  return finding;
}

Finding finding_for_bad_metrics(const Inquiry& inquiry, const Strings& names, const Outcome& outcome) {
  Finding finding = recast(inquiry, outcome, Category::bad_metric,
                           names.size() == 1 ? say("It fails by itself.") : say("Each fails by itself."));
  if (outcome.shows({kTooManyPasses})) {
    finding.cause = {say("Alone, {} needs more passes than the limit.", names.size() == 1 ? "it" : "each")};
    finding.fixes = {say("Raise `--max-passes`, or use a metric that needs fewer passes.")};
  }
  finding.detail = FailsAlone{names};
  finding.nearest = nearest_names(inquiry, names);
  return finding;
}

Finding finding_for(const Inquiry& inquiry, const Outcome& outcome) {
  Finding finding = explain_outcome(inquiry.rules, outcome, inquiry.setting);
  const std::vector<ProbeRecord>& probes = inquiry.executor.probes();
  for (std::size_t id = 0; id < probes.size(); ++id) {
    if (probes[id].outcome.shows(outcome.signature)) finding.evidence.push_back(id);
  }
  return finding;
}

Answer answer_of(const Inquiry& inquiry, const Solution& solution, Stage stage) {
  const Evidence evidence(inquiry);
  Answer answer{.findings = findings_of(inquiry, solution, evidence),
                .notes = notes_on(solution.behaviour),
                .stop = solution.stop,
                .smallest_failure = names_of(solution.smallest_failure, inquiry.metrics)};
  if (solution.groups && !solution.stop) answer.plan = plan_of(inquiry, solution, stage, evidence);
  return answer;
}

}  // namespace metric_bisect
