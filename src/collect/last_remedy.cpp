#include "collect/last_remedy.h"

#include <fmt/format.h>

#include <utility>

#include "tables/trace.h"

namespace metric_bisect {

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

void add_trace(ProbeResult traced, const RuleBase& rules, Collection& collection) {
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
