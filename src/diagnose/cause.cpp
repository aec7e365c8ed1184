#include "diagnose/cause.h"

#include <algorithm>

#include "diagnose/breakage.h"
#include "diagnose/findings.h"
#include "diagnose/mending.h"
#include "diagnose/metrics/metric_search.h"
#include "diagnose/other_profilers.h"
#include "diagnose/ways_round.h"
#include "profilers/external.h"

namespace metric_bisect {
namespace {

// The plan of a longer list is the remedy. No command line could hold it.
constexpr std::size_t kMostMetricsInCommands = 5000;

bool another_profiler_may_work(Category category) {
  return category == Category::version_mismatch || category == Category::unsupported_gpu ||
         category == Category::internal || category == Category::crash;
}

// Runs the phases in turn: the configuration, the user's command, the metrics, the kernels, and the remedies.
class CauseFinder {
 public:
  CauseFinder(const Inquiry& inquiry, const Request& request)
      : inquiry_(inquiry), job_(inquiry.job), request_(request), bench_(inquiry) {}

  Answer run() {
    try {
      find();
    } catch (const Stopped& stopped) {
      answer_.stop = stopped.stop;
    }
    add_findings_of_mending();
    answer_.kernels = mending_.survey.facts.kernels;
    bench_.finish(answer_);
    return answer_;
  }

 private:
  void find() {
    const std::optional<Solution> configured = settle_configuration(inquiry_, request_);
    if (configured) answer_ = findings_so_far(inquiry_, *configured);
    if (answer_.stop) return;
    if (configured && configured->groups) {
      for (const Group& group : *configured->groups)
        configured_groups_.push_back(names_of(group.metrics, inquiry_.metrics));
    }
    if (!inquiry_.target.program.empty() && !prepare_recipe()) return;

    if (mending_.latest && mending_.latest->worked() && asks_only_for_the_command()) {
      finish_with_the_command();
    } else {
      search(configured);
    }
    const ExternalProfiler* program = inquiry_.profiler.as_program();
    const bool is_for_the_user = mending_.latest && (answer_.plan || bench_.has_remedy());
    if (program != nullptr && is_for_the_user && recipe_.trial.command)
      append(answer_.notes,
             program->notes_on(bench_.best_command().value_or(program->recipe_for(recipe_.trial))));
  }

  // Returns false if there is nothing to profile.
  bool prepare_recipe() {
    const ExternalProfiler* program = inquiry_.profiler.as_program();
    if (program != nullptr && !inquiry_.target.typed_command.empty()) {
      mend_command(inquiry_, *program, bench_, mending_);
    } else {
      mending_.survey = survey_program(inquiry_, {});
    }
    if (mending_.latest) recipe_ = mending_.latest->recipe;
    const Survey& survey = mending_.survey;
    const bool is_killed =
        recipe_.trial.kill || inquiry_.target.selection.kill ||
        (program != nullptr && recipe_.trial.command && program->counts_of(*recipe_.trial.command).kill);
    if (survey.no_end && !is_killed) {
      if (survey.launches == 0 || !inquiry_.profiler.abilities().has_windows) {
        blame_missing_end(*survey.no_end);
        return false;
      }
      recipe_ = cut_short(recipe_, survey);
      mending_.notes.push_back(*survey.no_end);
    }
    if (!recipe_.remedy.changes.empty()) inquiry_.executor.adopt(recipe_.trial);
    return true;
  }

  void blame_missing_end(const Message& no_end) {
    Finding finding =
        finding_for(inquiry_, failure(Category::timeout, {kTimedOut}, "the program did not end"));
    finding.cause = {no_end, say(Say::may_wait_for_something)};
    finding.fixes = {say(Say::let_it_end)};
    answer_.findings.insert(answer_.findings.begin(), finding);
  }

  // Otherwise the user wants more to be known of the metrics than that they work in this command.
  bool asks_only_for_the_command() const {
    return job_.metrics.items.empty() && !job_.max_passes && job_.repeat == 1 &&
           inquiry_.target.devices.size() <= 1 && request_.keep_together.empty();
  }

  Strings metrics_left() const {
    Strings names = inquiry_.metrics;
    std::erase_if(names,
                  [&](const std::string& name) { return contains(recipe_.remedy.missing_metrics, name); });
    return names;
  }

  void finish_with_the_command() {
    Attempt& attempt = mending_.latest.value();
    answer_.plan = {.verified = Verified::collection,
                    .groups = {{metrics_left(), attempt.outcome().replay_passes, recipe_.remedy.evidence}}};
    if (!recipe_.remedy.changes.empty()) {
      bench_.record(attempt);
    } else if (job_.collects) {
      answer_.data = std::move(attempt.runs);
    }
  }

  void search(const std::optional<Solution>& configured) {
    Request request = request_;
    std::erase_if(request.order, [&](Metric metric) {
      return contains(recipe_.remedy.missing_metrics, inquiry_.metrics[metric]);
    });
    const std::optional<Outcome> typed =
        mending_.latest ? std::optional(mending_.latest->outcome()) : std::nullopt;
    answer_ = search_the_metrics(inquiry_, request, mending_.survey, typed, configured);
    if (inquiry_.target.program.empty() || answer_.stop) return;

    if (!mending_.latest || !job_.metrics.items.empty())
      recipe_.groups = configured_groups_.empty() ? std::vector<Strings>{metrics_left()} : configured_groups_;
    if (answer_.broken) return investigate(*answer_.broken);
    if (answer_.plan) return offer_plan(*answer_.plan);
    if (answer_.findings.empty()) return;
    const Category category = answer_.findings[0].category;
    if (category == Category::application || category == Category::no_kernels) {
      if (const auto finding = find_missing_input(inquiry_)) answer_.findings[0] = *finding;
    } else if (another_profiler_may_work(category) && job_.task == Task::diagnose) {
      try_own_collector(inquiry_, recipe_, bench_);
      try_other_versions(inquiry_, recipe_, bench_);
    }
  }

  void investigate(const BrokenRun& broken) {
    // The metrics that configuration has ruled out are in no group.
    for (const auto& name : metrics_left()) {
      const auto has_it = [&](const Strings& group) { return contains(group, name); };
      if (!configured_groups_.empty() &&
          std::none_of(configured_groups_.begin(), configured_groups_.end(), has_it))
        recipe_.remedy.missing_metrics.push_back(name);
    }
    std::vector<Finding> findings;
    const std::optional<Stop> stop = stop_of([&] {
      find_breaking_kernels(inquiry_, mending_.survey, recipe_, broken, findings);
      try_ways_round(inquiry_, mending_.survey, recipe_, broken, findings, bench_);
    });
    answer_.findings.insert(answer_.findings.begin(), findings.begin(), findings.end());
    answer_.stop = stop;
  }

  void offer_plan(const Plan& plan) {
    if (plan.groups.empty() || plan.verified != Verified::collection || job_.task != Task::diagnose ||
        inquiry_.metrics.size() > kMostMetricsInCommands)
      return;
    Recipe recipe = recipe_;
    recipe.groups.clear();
    recipe.remedy.evidence.clear();
    for (const PlanGroup& group : plan.groups) {
      recipe.groups.push_back(group.metrics);
      if (!group.evidence.empty()) recipe.remedy.evidence.push_back(group.evidence.back());
    }
    Strings excluded;
    for (const Exclusion& exclusion : plan.excluded) {
      if (exclusion.reason != ExclusionReason::opened) excluded.push_back(exclusion.metric);
    }
    append(recipe.remedy.missing_metrics, excluded);
    if (!excluded.empty()) add_once(recipe.remedy.changes, say(Say::drop_metrics));
    if (plan.groups.size() > 1)
      recipe.remedy.changes.push_back(say(Say::split_metrics, count_of(plan.groups.size(), "run")));

    // The search may have profiled only a sample, and kept no values. With no command of the user's and no
    // change to the launches, `collect` runs the plan in its own, faster way.
    const bool needs_a_run = mending_.latest ? job_.collects || inquiry_.executor.is_sampling()
                                             : job_.collects && recipe.trial.window;
    if (needs_a_run) return bench_.record(bench_.attempt(recipe, say(Say::control_corrected)));
    recipe.remedy.verified = true;
    recipe.remedy.outcome = {};
    bench_.offer(recipe);
  }

  // Faults in the options come first, as they were met first. Bad metrics come after any conflict.
  void add_findings_of_mending() {
    std::vector<Finding>& findings = answer_.findings;
    const bool machine_is_at_fault = !findings.empty() && concerns_machine(findings[0].category);
    std::size_t place = machine_is_at_fault ? 1 : 0;
    for (const Finding& finding : mending_.findings) {
      const auto* alone = finding.as<FailsAlone>();
      if (alone == nullptr) {
        findings.insert(findings.begin() + static_cast<std::ptrdiff_t>(place++), finding);
        continue;
      }
      findings.push_back(finding);
      for (const auto& metric : alone->metrics) {
        if (answer_.plan) answer_.plan->excluded.push_back({metric});
      }
    }
    answer_.notes.insert(answer_.notes.begin(), mending_.notes.begin(), mending_.notes.end());
  }

  const Inquiry& inquiry_;
  const Job& job_;
  const Request& request_;
  Workbench bench_;
  Mending mending_;
  Recipe recipe_{.trial = {.stage = Stage::program}};
  std::vector<Strings> configured_groups_;
  Answer answer_;
};

}  // namespace

Answer find_cause(const Inquiry& inquiry, const Request& request) {
  return CauseFinder(inquiry, request).run();
}

}  // namespace metric_bisect
