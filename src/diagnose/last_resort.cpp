#include "diagnose/last_resort.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "collect/joining.h"
#include "profilers/cupti/tracer.h"
#include "profilers/external.h"
#include "tables/trace.h"

namespace metric_bisect {
namespace {

bool blames_the_program(const Finding& finding) {
  return finding.category == Category::application || finding.signature.rule == kFailsWhenRerun;
}

Strings metrics_asked_for(const TraceRequest& request) {
  Strings metrics = request.executor.metrics();
  if (!metrics.empty()) return metrics;
  for (const MetricSpec::Item& item : request.job.metrics.items) metrics.push_back(item.text);
  return metrics.empty() ? Strings{"any metric"} : metrics;
}

void offer_timeline(const TraceRequest& request, const Profiler& tracer, const Strings& environment,
                    const ProbeResult& traced, Resolution& resolution) {
  Remedy remedy{.changes = {say("Use metric-bisect's own timeline, which opens in Perfetto.")},
                .commands = tracer.commands_for({.environment = environment}),
                .evidence = {traced.probe},
                .outcome = traced.outcome};
  name_own_program(request.job, remedy.commands.front());
  if (remedy.outcome.succeeded() && traced.kernels.empty())
    remedy.outcome = failure(Category::no_kernels, {"nothing-profiled"}, "it saw no kernel either");
  if (!remedy.outcome.succeeded()) return resolution.failed_remedies.push_back(std::move(remedy));
  remedy.verified = true;
  remedy.losses.others = {backend_of(request.target).is_framework
                              ? say("It has the kernels, copies, launch calls and NVTX ranges of the whole "
                                    "script, and no operators, shapes or Python stacks.")
                              : say("It has the kernels, copies, launch calls and NVTX ranges of the whole "
                                    "program, and no CPU samples, stacks or other libraries' calls.")};
  for (const auto& problem : traced.problems)
    remedy.losses.others.push_back(say("It{}.", private_text(problem)));
  resolution.remedies.push_back(std::move(remedy));
}

// Narrows the trace to the command's capture range. Returns what the table then lacks: the other losses are
// those of the profiler's own report.
Losses follow_capture_range(const ExternalProfiler& profiler, ProbeResult& traced, Resolution& resolution) {
  const TypedCommand command = resolution.command.value_or(profiler.typed());
  Losses losses;
  Strings filters;
  for (const TypedOption& typed : profiler.typed().options) {
    if (!profiler.grammar().has_role(typed.name, Role::filters) || typed.value == "none") continue;
    filters.push_back(typed.text());
    for (const TypedOption& now : command.options) {
      if (now.origin == typed.origin && !profiler.keeps_meaning(typed, &now))
        losses.others.push_back(say("It has `{}` in place of `{}`, which may not be what you meant.",
                                    private_text(now.text()), private_text(typed.text())));
    }
  }
  if (filters.empty() || !traced.trace) return {};
  const std::optional<Selection> selection = profiler.selection_near(command);
  const auto narrowed =
      selection ? std::make_shared<const Trace>(traced.trace->with_selection(*selection)) : nullptr;
  if (!narrowed || narrowed->totals().kernels.table.rows.empty()) {
    resolution.answer.notes.push_back(
        say("The table has the whole program's launches, whatever `{}` asks for.",
            private_text(join(filters, " "))));
    return losses;
  }
  traced.trace = narrowed;
  resolution.answer.notes.push_back(
      say("The table has the launches of the capture range each time that it is open. By default nsys "
          "records only the first time."));
  return losses;
}

}  // namespace

void add_own_trace(const TraceRequest& request, Resolution& resolution) {
  const Job& job = request.job;
  const std::vector<Finding>& findings = resolution.answer.findings;
  const bool is_about_timelines = makes_timelines(backend_of(request.target));
  const bool profiler_gave_nothing = !resolution.collection && !findings.empty() &&
                                     std::none_of(findings.begin(), findings.end(), blames_the_program);
  // The faults before it may have been mended.
  const auto obstacle = std::find_if(findings.begin(), findings.end(),
                                     [](const Finding& each) { return trace_may_serve(outcome_of(each)); });
  const bool lacks_values = profiler_gave_nothing && obstacle != findings.end();
  const bool lacks_kernels = !resolution.losses.kernels.empty();
  const bool is_remedy =
      is_about_timelines && job.task == Task::diagnose && (profiler_gave_nothing || lacks_kernels);
  const bool lacks_times = job.collects && (is_about_timelines || lacks_values || lacks_kernels);
  const bool is_for_table = lacks_times && (!resolution.collection || admits_trace(*resolution.collection));
  if (request.target.program.empty() || (!is_remedy && !is_for_table && !job.wants_timeline)) return;

  std::unique_ptr<Profiler> tracer;
  try {
    tracer = open_tracer(request.target, request.profiler, request.tools);
  } catch (const Blocked&) {
    // With no CUPTI of our own there is no trace, and the findings stand by themselves.
    return;
  }
  const Strings& environment =
      resolution.environment.empty() ? request.tools.environment : resolution.environment;
  const ExternalProfiler* program = request.profiler == nullptr ? nullptr : request.profiler->as_program();
  const bool is_narrowed = is_for_table && !is_about_timelines;
  const bool has_filters =
      program != nullptr && program->typed().has_any(program->grammar().named(Role::filters));
  // A baseline that lacks launches, as at its limit, may lack just those that a filter chooses.
  const bool can_reuse =
      resolution.traced && (!is_narrowed || !has_filters || resolution.traced->problems.empty());
  ProbeResult traced = can_reuse ? *resolution.traced
                                 : request.executor.control(*tracer, say("program traced, for its times"),
                                                            trace_probe({}, environment));
  if (is_narrowed) narrow_trace(request.target, request.profiler, resolution.command, traced);
  if (is_remedy) offer_timeline(request, *tracer, environment, traced, resolution);

  const RuleBase& rules = request.tools.rules;
  resolution.timeline = traced_run_of(traced, rules);
  if (!is_for_table) return;
  if (!resolution.collection) resolution.collection = std::make_shared<Collection>();
  Collection& collection = *resolution.collection;
  if (is_about_timelines) {
    resolution.losses = program == nullptr ? Losses{} : follow_capture_range(*program, traced, resolution);
    if (traced.kernels.empty()) traced.problems.emplace_back(" saw no kernel");
    return add_trace(std::move(traced), rules, collection);
  }
  if (lacks_values)
    collection.merged.problems = {
        fmt::format("no metric was collected: {} ({})", obstacle->message, name_of(obstacle->category))};
  add_trace_in_place_of(metrics_asked_for(request), std::move(traced), rules, collection);
}

}  // namespace metric_bisect
