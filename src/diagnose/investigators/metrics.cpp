// Finds the metrics at fault, on the cheapest target that shows the failure. The edit leaves out those that
// fail alone, and splits those that fail together.
#include <algorithm>

#include "diagnose/findings.h"
#include "diagnose/investigators/investigators.h"
#include "diagnose/metrics/metric_search.h"
#include "model/metric_name.h"

namespace metric_bisect {
namespace {

// With more, the search takes fewer probes.
constexpr std::size_t kMostNamedMetrics = 4;
// The plan of a longer list is the remedy. No command line could hold it.
constexpr std::size_t kMostMetricsInCommands = 5000;

// Otherwise the user wants more to be known of the metrics than that they work in this command.
bool asks_only_for_the_command(const Case& known) {
  const Job& job = known.inquiry().job;
  return job.metrics.items.empty() && !job.max_passes && job.repeat == 1 &&
         known.inquiry().target.devices.size() <= 1 && known.request().keep_together.empty();
}

// With none of the user's options, and with no run of their program where there is a built-in kernel.
ProbeResult try_metrics(const Inquiry& inquiry, const Message& name, const Recipe& recipe, Strings metrics) {
  const bool has_builtin = inquiry.profiler.abilities().runs_builtin;
  std::sort(metrics.begin(), metrics.end());
  return inquiry.shared_control(name, {.stage = has_builtin ? Stage::builtin : Stage::program,
                                       .items = inquiry.items_of(metrics),
                                       .environment = recipe.environment,
                                       .first_launch_only = !has_builtin});
}

// ncu answers a name with each of its suffixes.
Strings named_by(const Outcome& outcome, const Strings& metrics) {
  Strings suspects;
  for (const auto& metric : metrics) {
    const auto names_it = [&](const std::string& named) { return base_of(named) == base_of(metric); };
    const bool is_named =
        outcome.shows({kNoValue})
            ? contains(outcome.suspects, metric) || contains(outcome.suspects, base_of(metric))
            : std::any_of(outcome.suspects.begin(), outcome.suspects.end(), names_it);
    if (is_named) suspects.push_back(metric);
  }
  return suspects;
}

// The metrics that misspelt names are likely to mean, where each works by itself. Their sentences go in the
// edit.
Strings substitutes_for(const Case& known, const std::vector<Finding>& findings, Edit& edit) {
  const Inquiry& inquiry = known.inquiry();
  Strings substitutes;
  for (const Finding& finding : findings) {
    for (const auto& [typed, meant] : finding.nearest) {
      if (substitutes.size() == kMostNamedMetrics || !inquiry.profiler.catalog().knows(meant.text) ||
          contains(inquiry.metrics, meant.text) || contains(substitutes, meant.text) ||
          !try_metrics(inquiry, say("the metric that was likely meant"), edit.recipe, {meant.text})
               .outcome.succeeded())
        continue;
      substitutes.push_back(meant.text);
      edit.changes.push_back(say("Use {} in place of {}.", meant.text, typed));
    }
  }
  return substitutes;
}

// Each joins the first group that it works with.
void add_to_groups(const Inquiry& inquiry, const Strings& metrics, Recipe& recipe) {
  for (const auto& metric : metrics) {
    const auto with_it = [&](Strings group) {
      group.insert(std::upper_bound(group.begin(), group.end(), metric), metric);
      return group;
    };
    const auto group = std::find_if(recipe.groups.begin(), recipe.groups.end(), [&](const Strings& each) {
      return try_metrics(inquiry, say("a group with that metric"), recipe, with_it(each))
          .outcome.succeeded_within(inquiry.job.max_passes);
    });
    if (group == recipe.groups.end()) {
      recipe.groups.push_back({metric});
    } else {
      *group = with_it(*group);
    }
  }
}

// The metrics that the attempt has in place of misspelt ones.
Strings substitutes_in(const Case& known, const Attempt& attempt) {
  const Strings measured = known.metrics_that_failed(attempt);
  Strings substitutes;
  for (const Finding& finding : known.answer().findings) {
    for (const auto& [typed, meant] : finding.nearest) {
      if (contains(measured, meant.text) && !contains(known.asked(), meant.text) &&
          !contains(substitutes, meant.text))
        substitutes.push_back(meant.text);
    }
  }
  return substitutes;
}

// An attempt that is already split has failed in one group, and only that one is searched again.
Strings metrics_to_search(const Case& known, const Attempt& attempt) {
  if (!attempt.recipe.groups.empty()) return known.metrics_that_failed(attempt);
  Strings metrics = known.metrics_left();
  append(metrics, substitutes_in(known, attempt));
  return metrics;
}

Inquiry inquiry_from(const Case& known, const Attempt& attempt) {
  Inquiry inquiry = known.inquiry();
  inquiry.base = attempt.recipe;
  inquiry.base.groups.clear();
  // Earlier probes had another base, so they are no evidence about metrics.
  if (!attempt.changes.empty() || known.attempts().size() > 1)
    inquiry.first_probe = inquiry.executor.probes().size();
  return inquiry;
}

Request request_for(const Case& known, const Attempt& attempt) {
  const Strings& all = known.inquiry().metrics;
  Request request{.keep_together = known.request().keep_together,
                  .typed_is_exact = known.request().typed_is_exact || !attempt.recipe.groups.empty()};
  for (const auto& name : metrics_to_search(known, attempt)) {
    const auto place = std::lower_bound(all.begin(), all.end(), name);
    if (place != all.end() && *place == name)
      request.order.push_back(static_cast<Metric>(place - all.begin()));
  }
  return request;
}

// The attempt with the plan's groups in place of the metrics that were searched.
Edits edits_for_plan(const Case& known, const Attempt& attempt, const Answer& answer) {
  const Inquiry& inquiry = known.inquiry();
  const Job& job = inquiry.job;
  if (!answer.plan || job.task != Task::diagnose) return {};
  const Plan& plan = *answer.plan;
  const bool has_command = !inquiry.target.program.empty() &&
                           (plan.verified == Verified::collection || plan.groups.empty()) &&
                           inquiry.metrics.size() <= kMostMetricsInCommands;
  if (!has_command && !job.collects) return {};

  Edit edit{attempt.recipe};
  edit.recipe.stage = last_stage(inquiry.target, inquiry.profiler);
  std::vector<Strings>& groups = edit.recipe.groups;
  if (!groups.empty())
    groups.erase(groups.begin() + static_cast<std::ptrdiff_t>(attempt.delivery->last_group));
  for (const PlanGroup& group : plan.groups) groups.push_back(group.metrics);
  std::vector<Finding> findings = known.answer().findings;
  findings.insert(findings.end(), answer.findings.begin(), answer.findings.end());
  Strings substitutes = has_command ? substitutes_for(known, findings, edit) : Strings{};
  std::erase_if(substitutes,
                [&](const std::string& name) { return contains(known.metrics_of(edit.recipe), name); });
  add_to_groups(inquiry, substitutes, edit.recipe);
  if (groups.empty()) return {};

  const auto left_out = std::count_if(plan.excluded.begin(), plan.excluded.end(), [](const Exclusion& each) {
    return each.reason != ExclusionReason::opened;
  });
  if (left_out > std::ssize(edit.changes)) edit.changes.push_back(say("Leave out what fails by itself."));
  // The search may have profiled only a sample. With no command of the user's to mend, the whole takes as
  // long as `collect` does, so it is run only for its data.
  edit.is_tested = job.collects || known.typed() != nullptr || !attempt.recipe.environment.empty();
  if (known.typed() != nullptr && !answer.findings.empty()) edit.basis = Basis::proof;
  if (answer.findings.empty() && attempt.changes.empty()) edit.name = say("all the metrics, on every launch");
  return {edit};
}

}  // namespace

// CUPTI's configuration stage needs no run of the program, so it is searched before any.
Lead settle_configuration_first(const Case& known, const Attempt& attempt) {
  if (attempt.has_run()) return {};
  const std::optional<Solution>& configured = known.configuration();
  return configured && configured->stop ? Lead{findings_so_far(known.inquiry(), *configured)} : Lead{};
}

// The commonest faults with metrics are one that the profiler's message names, and a misspelt one. The second
// shows only at the end of a run, so it is looked for behind any failure.
Lead try_named_metrics(const Case& known, const Attempt& attempt) {
  const Inquiry& inquiry = known.inquiry();
  const Outcome& failure = attempt.result();
  if (!attempt.failed() || attempt.recipe.stage != Stage::typed || known.is_refusal(failure) ||
      !inquiry.job.metrics.items.empty() || inquiry.job.first_only)
    return {};
  const std::vector<Finding>& earlier = known.answer().findings;
  // A profiler that names one bad metric at a time would cost a run of the program for each.
  const bool has_named_before = std::any_of(earlier.begin(), earlier.end(), [&](const Finding& each) {
    return each.signature == failure.signature;
  });
  const Strings left = known.metrics_left();
  const Strings metrics = names_of_kind(inquiry.items_of(left), ItemKind::metric);
  Strings suspects;
  if (attempt.failed_as(Category::bad_metric)) {
    if (!has_named_before) suspects = named_by(failure, metrics);
  } else if (inquiry.profiler.abilities().runs_builtin && !concerns_machine(failure.category)) {
    for (const auto& [name, meant] : nearest_names(inquiry, metrics)) {
      if (!is_only_ncus(name)) suspects.push_back(name);
    }
  }
  const TypedCommand& command = attempt.recipe.command.value();
  const bool leaves_nothing = suspects.size() == left.size() && nearest_names(inquiry, suspects).empty();
  if (suspects.empty() || suspects.size() > kMostNamedMetrics || leaves_nothing ||
      !known.typed()->with_metrics_replaced(command, suspects, {}))
    return {};

  Strings bad;
  std::vector<std::size_t> evidence;
  Outcome first;
  for (const auto& metric : suspects) {
    const ProbeResult alone =
        try_metrics(inquiry, say("the metric that the error names"), attempt.recipe, {metric});
    const bool is_bad = alone.outcome.failed() && alone.outcome.category == Category::bad_metric;
    if (!is_bad || (!bad.empty() && !alone.outcome.shows(first.signature))) continue;
    if (bad.empty()) first = alone.outcome;
    bad.push_back(metric);
    evidence.push_back(alone.probe);
  }
  if (bad.empty()) return {};
  Finding finding = finding_for_bad_metrics(inquiry, bad, first);
  finding.evidence = evidence;
  finding.own_runs = {1, 1};
  finding.reproducer = attempt.delivery->commands.back();

  Edit edit{.recipe = attempt.recipe, .basis = Basis::proof};
  const Strings substitutes = substitutes_for(known, {finding}, edit);
  if (bad.size() == left.size() && substitutes.empty()) return {};
  if (substitutes.size() < bad.size()) edit.changes.push_back(say("Leave out what fails by itself."));
  edit.recipe.command = known.typed()->with_metrics_replaced(command, bad, substitutes);
  return {{.findings = {finding}}, {edit}};
}

// Metrics that fail on the built-in kernel too are searched there. That costs no run of the program, and a
// kernel that breaks the program cannot be mistaken for a conflict.
Lead search_metrics_on_builtin_kernel(const Case& known, const Attempt& attempt) {
  const Category category = attempt.result().category;
  const bool may_be_metrics = concerns_metrics(category) || category == Category::gpu_fault ||
                              (!names_a_cause(category) && category != Category::timeout);
  if (!attempt.failed() || !attempt.recipe.command || !may_be_metrics || !asks_only_for_the_command(known) ||
      !known.inquiry().profiler.abilities().runs_builtin ||
      !command_line_of(backend_of(known.inquiry().target)).has_table)
    return {};
  const Inquiry inquiry = inquiry_from(known, attempt);
  const Controls controls = run_controls(inquiry, Stage::builtin, {});
  if (metrics_to_search(known, attempt).empty() ||
      decide(controls.outcomes) != Conclusion::search_the_metrics ||
      !try_metrics(inquiry, say("built-in kernel, those metrics"), attempt.recipe,
                   known.metrics_that_failed(attempt))
           .outcome.failed())
    return {};
  // A corrected name may be in a conflict as well as any other.
  inquiry.executor.add_items(substitutes_in(known, attempt));
  const Answer answer = search_after_controls(inquiry, request_for(known, attempt), controls, {});
  return answer.findings.empty() && !answer.stop ? Lead{}
                                                 : Lead{answer, edits_for_plan(known, attempt, answer)};
}

// The controls tell the machine from the program from the metrics, and then the metrics are searched.
Lead search_metrics_on_program(const Case& known, const Attempt& attempt) {
  const bool is_split = !attempt.recipe.groups.empty();
  if ((attempt.worked() && (asks_only_for_the_command(known) || is_split)) ||
      (is_split && known.typed() == nullptr))
    return {};
  const Baseline& baseline = known.baseline(attempt.recipe);
  if (baseline.alone.status == Status::cannot_tell) return {{.stop = Stop{StopReason::proof_could_not_tell}}};
  Inquiry inquiry = inquiry_from(known, attempt);
  if (!attempt.recipe.window && !attempt.recipe.recount) inquiry.base.per_kernel = baseline.sample;
  const Request request = request_for(known, attempt);
  if (request.order.empty()) return {};
  Answer answer = search_the_metrics(inquiry, request, baseline,
                                     attempt.has_run() ? std::optional(attempt.result()) : std::nullopt,
                                     known.configuration());

  const Category category =
      answer.findings.empty() || answer.plan ? Category::unknown : answer.findings[0].category;
  if ((category == Category::application || category == Category::no_kernels) &&
      !baseline.fails_only_when_rerun) {
    if (const auto finding = find_missing_input(inquiry)) answer.findings[0] = *finding;
  }
  if (!answer.broken) return {answer, edits_for_plan(known, attempt, answer)};
  const Answer kernels = search_kernels(known, attempt.recipe, *answer.broken);
  answer.findings.insert(answer.findings.end(), kernels.findings.begin(), kernels.findings.end());
  answer.stop = kernels.stop;
  return {answer};
}

}  // namespace metric_bisect
