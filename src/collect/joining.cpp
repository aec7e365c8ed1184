#include "collect/joining.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "base/invariant.h"
#include "model/metric_name.h"
#include "probing/machine.h"
#include "rules/advice.h"
#include "tables/trace.h"

namespace metric_bisect {
namespace {

// NCCL's kernels are left out by design.
std::uint64_t missed_in(const std::map<LeftOut, std::uint64_t>& left_out) {
  std::uint64_t launches = 0;
  for (const auto& [reason, count] : left_out) launches += reason == LeftOut::must_overlap ? 0 : count;
  return launches;
}

class Joiner {
 public:
  Joiner(const Target& target, const RuleBase& rules, Messages problems)
      : target_(target), rules_(rules), problems_(std::move(problems)) {}

  void add(GroupRuns group) {
    const std::string name = fmt::format("group {}", ++groups_);
    for (const auto& metric : names_of_kind(items_for(target_, group.metrics), ItemKind::metric))
      asked_.push_back({.name = metric, .run = name});
    has_section_ = has_section_ || group.metrics.empty() ||
                   std::any_of(group.metrics.begin(), group.metrics.end(),
                               [](const std::string& item) { return contains(item, ":"); });
    const bool has_failed = std::any_of(group.runs.begin(), group.runs.end(),
                                        [](const ProbeResult& run) { return run.outcome.failed(); });
    if (!group.is_whole && !has_failed)
      problems_.push_back(group.runs.empty() ? say("{} was not collected", name)
                                             : say("{} was cut short", name));
    for (std::size_t i = 0; i < group.runs.size(); ++i)
      add_run(group.runs.size() == 1 ? name : fmt::format("{} pass {}", name, i + 1),
              std::move(group.runs[i]));
    if (group.replayed) replayed_ = std::move(group.replayed->table);
  }

  Collection finish() {
    for (const auto& [reason, count] : left_out_)
      (reason == LeftOut::must_overlap ? collection_.notes : problems_)
          .push_back(describe_left_out(reason, count));
    collection_.is_uncounted_sample = target_.selection.per_kernel && !backend_of(target_).is_library;
    Merged& merged = collection_.merged;
    merged = merge(std::move(tables_), Origin::collection);
    collection_.counts_unlike_a_trace = has_counted_graphs_ && !merged.table.rows.empty();
    if (merged.table.processes_overlap &&
        std::any_of(merged.table.rows.begin(), merged.table.rows.end(), [](const Row& row) {
          return row.flags.has(RowFlag::runs_differ) && row.rank.get().empty();
        }))
      collection_.notes.push_back(
          say("Several processes ran at once, and may start in another order in each run. Give each its own "
              "number in the variable RANK, so that the runs can tell them apart."));
    for (const char* count : {kWorkMetric, kSassWorkMetric}) {
      const auto is_count = [&](const Column& column) { return column.name == count; };
      if (!has_section_ && std::none_of(asked_.begin(), asked_.end(), is_count)) merged.drop_column(count);
    }
    if (!replayed_.rows.empty()) add_rows(std::move(replayed_), "kernel replay", merged);
    append(merged.problems, to_text(problems_));
    // A metric that was lost still has its column. ncu answers a name with no suffix with several that have
    // one.
    std::set<std::string> names;
    for (const Column& column : merged.table.columns)
      names.insert({column.name, std::string(base_of(column.name))});
    for (const Column& column : asked_) {
      if (names.insert(column.name).second) merged.table.columns.push_back(column);
    }
    return std::move(collection_);
  }

 private:
  // A run that failed still has the rows from before it did.
  void add_run(const std::string& name, ProbeResult run) {
    if (run.outcome.failed() && !collection_.failure.failed()) {
      collection_.failure = run.outcome;
      collection_.program_broke = !run.program_ended_well && !concerns_machine(run.outcome.category);
    }
    // Launches that were left out get a sentence of their own, with the reason.
    if (run.outcome.failed() && run.outcome.signature.rule != kLaunchesMissed)
      problems_.push_back(describe_failure(name + " failed", run.outcome, rules_));
    for (const auto& problem : run.problems)
      problems_.push_back(say("{}{}", run.trace ? "the trace" : name, problem));
    collection_.trace_has_own_run = collection_.trace_has_own_run && !run.trace;
    if (run.trace && run.trace->totals().rows > 0) collection_.trace = std::move(run.trace);
    for (const Message& note : run.notes) add_once(collection_.notes, note);
    // Two runs may leave the same launch out for different reasons, so their counts cannot be added up.
    if (run.launch_counts && missed_in(run.launch_counts->left_out) > missed_in(left_out_))
      left_out_ = run.launch_counts->left_out;
    if (run.launch_counts && left_out_.empty()) left_out_ = run.launch_counts->left_out;
    if (run.launch_counts && run.launch_counts->counted_graphs > 0) has_counted_graphs_ = true;
    collection_.files.insert(collection_.files.end(), run.files.begin(), run.files.end());
    if (!run.table.rows.empty()) tables_.push_back({name, std::move(run.table)});
  }

  const Target& target_;
  const RuleBase& rules_;
  Messages problems_;
  Collection collection_;
  std::size_t groups_ = 0;
  std::vector<RunTable> tables_;
  std::vector<Column> asked_;
  bool has_section_ = false;  // which may have the instruction count among its own metrics
  bool has_counted_graphs_ = false;
  Table replayed_;
  std::map<LeftOut, std::uint64_t> left_out_;
};

}  // namespace

Message describe_failure(const std::string& what, const Outcome& outcome, const RuleBase& rules) {
  const Finding finding = explain_outcome(rules, outcome, {detect_platform()});
  return say("{}: {} ({}). {}", what, private_text(finding.message), name_of(finding.category),
             as_paragraph(finding.fixes));
}

Collection join_runs(std::vector<GroupRuns> groups, const Target& target, const RuleBase& rules,
                     Messages problems) {
  Joiner joiner(target, rules, std::move(problems));
  for (GroupRuns& group : groups) joiner.add(std::move(group));
  return joiner.finish();
}

bool trace_may_serve(const Outcome& failure) {
  return failure.failed() && failure.category != Category::setup &&
         failure.category != Category::no_kernels && !concerns_metrics(failure.category);
}

TracedRun traced_run_of(const ProbeResult& traced, const RuleBase& rules) {
  TracedRun run{traced.trace, {}};
  if (traced.outcome.failed())
    run.problems.push_back(to_text(describe_failure("the traced run failed", traced.outcome, rules)));
  if (traced.outcome.status == Status::cannot_tell) run.problems.emplace_back("the traced run was cut short");
  for (const auto& problem : traced.problems) run.problems.push_back("the trace" + problem);
  return run;
}

bool admits_trace(Collection& collection) {
  if (!collection.counts_unlike_a_trace) return true;
  collection.notes.push_back(say(
      "The table has no times from a trace. A graph that is measured whole counts as one launch, and a "
      "trace counts its kernels, so --launch-skip and --launch-count would choose other launches there."));
  return false;
}

void add_trace(ProbeResult traced, const RuleBase& rules, Collection& collection) {
  INVARIANT(!collection.counts_unlike_a_trace);
  append(collection.merged.problems, traced_run_of(traced, rules).problems);
  for (const Message& note : traced.notes) add_once(collection.notes, note);
  if (!traced.trace || traced.trace->totals().rows == 0) return;
  collection.trace = std::move(traced.trace);
  collection.trace_has_own_run = true;
}

void add_trace_in_place_of(const Strings& metrics, ProbeResult traced, const RuleBase& rules,
                           Collection& collection) {
  const bool has_rows = !collection.merged.table.rows.empty();
  const bool has_times = traced.trace && traced.trace->totals().rows > 0;
  if (!has_times || (has_rows && !traced.outcome.succeeded())) return;
  add_trace(std::move(traced), rules, collection);
  constexpr std::size_t kNamesShown = 8;
  collection.merged.problems.push_back(
      has_rows
          ? "some launches could not be profiled, so they have only their times, from a run with no counters"
          : fmt::format("the table has each launch's time, from a run with no counters, and no values for {}",
                        abbreviate(metrics, kNamesShown)));
}

}  // namespace metric_bisect
