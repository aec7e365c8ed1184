// The controls, which tell the machine from the program from the metrics, and then the search of the metrics.
// Its edit is the plan that the search found.
#include <algorithm>

#include "diagnose/case.h"
#include "diagnose/metrics/metric_search.h"
#include "diagnose/other_profilers.h"

namespace metric_bisect {
namespace {

// The plan of a longer list is the remedy. No command line could hold it.
constexpr std::size_t kMostMetricsInCommands = 5000;

// Otherwise the user wants more to be known of the metrics than that they work in this command.
bool asks_only_for_the_command(const Case& state) {
  const Job& job = state.inquiry.job;
  return job.metrics.items.empty() && !job.max_passes && job.repeat == 1 &&
         state.inquiry.target.devices.size() <= 1 && state.request.keep_together.empty();
}

Answer search_from(Case& state, const Attempt& attempt) {
  Inquiry inquiry = state.inquiry;
  inquiry.base = attempt.recipe;
  if (!attempt.recipe.window) inquiry.base.per_kernel = state.survey().sample;
  if (!attempt.changes.empty()) inquiry.first_probe = inquiry.executor.probes().size();
  Request request = state.request;
  const Strings bad = state.casebook.metrics_that_fail_alone();
  std::erase_if(request.order, [&](Metric metric) { return contains(bad, inquiry.metrics[metric]); });
  return search_the_metrics(inquiry, request, state.survey(), attempt.outcome, state.configured);
}

Edits edits_for(const Case& state, const Attempt& attempt, const Plan& plan) {
  const Job& job = state.inquiry.job;
  const bool has_command = !state.inquiry.target.program.empty() && plan.verified == Verified::collection &&
                           state.inquiry.metrics.size() <= kMostMetricsInCommands;
  if (plan.groups.empty() || job.task != Task::diagnose || (!has_command && !job.collects)) return {};
  Edit edit{attempt.recipe};
  edit.recipe.stage = last_stage(state.inquiry.target, state.inquiry.profiler);
  for (const PlanGroup& group : plan.groups) edit.recipe.groups.push_back(group.metrics);
  const auto is_left_out = [](const Exclusion& exclusion) {
    return exclusion.reason != ExclusionReason::opened;
  };
  if (std::any_of(plan.excluded.begin(), plan.excluded.end(), is_left_out))
    edit.changes.push_back(say("Leave out what fails by itself."));
  if (plan.groups.size() > 1)
    edit.changes.push_back(say("Split the metrics into {}.", count_of(plan.groups.size(), "run")));
  // The search may have profiled only a sample. With no command of the user's to mend, the whole takes as
  // long as `collect` does, so it is run only for its data.
  edit.is_tested = job.collects || state.typed() != nullptr || !attempt.recipe.environment.empty();
  if (edit.changes.empty() && attempt.changes.empty()) edit.name = say("all the metrics, on every launch");
  return {edit};
}

bool another_profiler_may_work(Category category) {
  return category == Category::version_mismatch || category == Category::unsupported_gpu ||
         category == Category::internal || category == Category::crash;
}

}  // namespace

Lead investigate_metrics(Case& state, const Attempt& attempt) {
  const bool is_settled = attempt.worked() && (asks_only_for_the_command(state) || attempt.recipe.profiler);
  if (is_settled || state.has_searched) return {};
  Answer answer = search_from(state, attempt);
  const Category category =
      answer.findings.empty() || answer.plan ? Category::unknown : answer.findings[0].category;
  if ((category == Category::application || category == Category::no_kernels) &&
      !state.survey().fails_only_when_rerun) {
    if (const auto finding = find_missing_input(state.inquiry)) answer.findings[0] = *finding;
  }
  state.has_searched = true;
  state.broken = answer.broken;
  state.casebook.add(answer);
  if (answer.broken) return {};

  Lead lead{.is_past_it = [](const Attempt& /*after*/) { return false; },
            .seeks_least_loss = true,
            .is_final = true};
  if (answer.plan) {
    lead.add(edits_for(state, attempt, *answer.plan));
  } else if (another_profiler_may_work(category) && state.inquiry.job.task == Task::diagnose &&
             !state.inquiry.target.program.empty()) {
    const Recipe recipe = state.with_metrics_left(attempt.recipe);
    lead.ways = {[&state, recipe] { return use_own_collector(state, recipe); },
                 [&state, recipe] { return use_other_versions(state, recipe); }};
  }
  return lead;
}

}  // namespace metric_bisect
