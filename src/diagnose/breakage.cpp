#include "diagnose/breakage.h"

#include <algorithm>

#include "diagnose/failing_subset.h"
#include "diagnose/findings.h"
#include "diagnose/metrics/replay.h"
#include "model/kernel_name.h"
#include "model/name_pattern.h"
#include "profilers/external.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostSetsOfKernels = 6;
constexpr std::int64_t kLaunchesAroundFailure = 2;

Message cause_of(Breakage breakage, const Strings& kernels) {
  switch (breakage) {
    case Breakage::not_replayable:
      return say(Say::kernel_not_replayable, listed_names(kernels));
    case Breakage::must_overlap:
      return say(Say::kernel_must_overlap, listed_names(kernels));
    case Breakage::deadline:
      return say(Say::overruns_deadline, listed_names(kernels));
    default:
      return say(Say::kernel_breaks, listed_names(kernels));
  }
}

class KernelSearch {
 public:
  KernelSearch(const Inquiry& inquiry, const Survey& survey, const Recipe& recipe, const BrokenRun& broken,
               std::vector<Finding>& findings)
      : inquiry_(inquiry), survey_(survey), recipe_(recipe), broken_(broken), findings_(findings) {}

  void run() {
    const bool lacks_memory = broken_.outcome.category == Category::out_of_memory;
    Outcome outcome = broken_.outcome;
    if (!lacks_memory) outcome.category = Category::replay;
    general_ = finding_for(inquiry_, outcome);
    general_.signature = broken_.outcome.signature;
    general_.cause = {say(Say::breaks_when_profiled)};
    general_.detail = BreaksProgram{};
    first_ = findings_.size();
    findings_.push_back(general_);
    if (lacks_memory) {
      findings_.back().breakage = Breakage::out_of_memory;
      return findings_.back().cause.push_back(say(Say::lacks_memory_for_replay));
    }
    if (inquiry_.profiler.abilities().chooses_kernels) find_all();
  }

 private:
  // Each round adds kernels to `culprits_`, and ends the search if the program works without them.
  void find_all() {
    for (std::size_t round = 0; round < kMostSetsOfKernels; ++round) {
      evidence_.clear();
      const Strings kernels = find_one();
      Strings all = culprits_;
      append(all, kernels);
      const bool others_break = kernels.empty() || breaks(say(Say::control_other_kernels, listed_names(all)),
                                                          {.skipped_kernels = all});
      if (others_break && round == 0 &&
          breaks(say(Say::control_no_kernel), {.only_kernels = {"metric_bisect_no_such_kernel"}})) {
        findings_[first_].evidence = evidence_;
        return findings_[first_].cause.push_back(say(Say::breaks_with_no_kernel));
      }
      if (kernels.empty()) return;
      add_finding(kernels);
      culprits_ = all;
      if (!others_break) return;
    }
  }

  Strings find_one() {
    const auto only = [&](const Strings& kernels) {
      const TrialResult result =
          probe(say(Say::control_only_kernels, listed_names(kernels)), {.only_kernels = kernels});
      if (!has_broken(result)) return false;
      profiled_before_failure_ = result.census.value_or(Census{}).profiled;
      return true;
    };
    const std::string named = inquiry_.executor.last_kernel_to_fail();
    const std::string hint = function_name(named);
    if (!named.empty() && !contains(culprits_, hint) && only({hint})) return {hint};

    const Strings names = candidates();
    Items items;
    for (const auto& name : names) items.push_back({ItemKind::kernel, name});
    return names_of(minimal_failing_subset(
                        items, [&](const MetricSet& set) { return only(names_of(set, names)); }, false),
                    names);
  }

  // The traced kernels that the user's filters let through, sorted.
  Strings candidates() const {
    Selection selection = inquiry_.target.selection;
    const ExternalProfiler* program = inquiry_.profiler.as_program();
    if (program != nullptr && recipe_.trial.command && selection.kernel.empty())
      selection.kernel = program->selection_of(*recipe_.trial.command).value_or(Selection{}).kernel;
    const NamePattern wanted(selection.kernel);
    const NamePattern unwanted(selection.skip_kernel);
    std::vector<KernelSummary> kernels = survey_.facts.kernels;
    std::erase_if(kernels, [&](const KernelSummary& kernel) {
      return !wanted.is_found_in(kernel.name) || contains(culprits_, function_name(kernel.name)) ||
             (!selection.skip_kernel.empty() && unwanted.is_found_in(kernel.name));
    });
    Strings names = function_names(kernels);
    std::sort(names.begin(), names.end());
    return names;
  }

  void add_finding(const Strings& kernels) {
    Finding finding = general_;
    finding.detail = BreaksProgram{whole_name_of(kernels.front()), kernels};
    finding.breakage = classify(kernels);
    finding.cause.push_back(cause_of(*finding.breakage, kernels));
    finding.evidence = evidence_;
    if (culprits_.empty()) findings_.pop_back();
    findings_.push_back(finding);
  }

  Breakage classify(const Strings& kernels) {
    // The program gave up part of the way, and the launches at which it did so work by themselves.
    const auto profiled = static_cast<std::int64_t>(profiled_before_failure_);
    const bool gave_up_early = profiled > kLaunchesAroundFailure &&
                               profiled_before_failure_ < launches_of(survey_.facts.kernels, kernels) &&
                               broken_.outcome.category != Category::timeout;
    if (gave_up_early && inquiry_.profiler.abilities().has_windows) {
      const LaunchWindow window{profiled - 1, kLaunchesAroundFailure};
      if (probe(say(Say::control_few_launches), {.window = window, .only_kernels = kernels})
              .outcome.succeeded())
        return Breakage::deadline;
    }
    if (broken_.one_pass_metric.empty()) return Breakage::must_overlap;
    if (!broken_.one_pass_was_sampled) return Breakage::not_replayable;
    const Trial one_pass{.items = metric_items({broken_.one_pass_metric}), .only_kernels = kernels};
    return breaks(say(Say::control_one_pass), one_pass) ? Breakage::other : Breakage::not_replayable;
  }

  std::string whole_name_of(const std::string& function) const {
    for (const KernelSummary& kernel : survey_.facts.kernels) {
      if (function_name(kernel.name) == function) return kernel.name;
    }
    return function;
  }

  TrialResult probe(const Message& name, Trial trial) {
    trial.stage = Stage::program;
    trial.is_whole = true;
    if (trial.items.empty()) trial.items = inquiry_.items_of(broken_.metrics);
    TrialResult result = inquiry_.control(name, std::move(trial));
    evidence_.push_back(inquiry_.executor.probes().size() - 1);
    return result;
  }

  static bool has_broken(const TrialResult& result) {
    return program_broke(result.outcome) ||
           (result.outcome.failed() && !names_a_cause(result.outcome.category));
  }

  bool breaks(const Message& name, Trial trial) { return has_broken(probe(name, std::move(trial))); }

  const Inquiry& inquiry_;
  const Survey& survey_;
  const Recipe& recipe_;
  const BrokenRun& broken_;
  std::vector<Finding>& findings_;
  Finding general_;
  std::size_t first_ = 0;
  Strings culprits_;
  std::vector<std::size_t> evidence_;
  std::uint64_t profiled_before_failure_ = 0;
};

}  // namespace

void find_breaking_kernels(const Inquiry& inquiry, const Survey& survey, const Recipe& recipe,
                           const BrokenRun& broken, std::vector<Finding>& findings) {
  KernelSearch(inquiry, survey, recipe, broken, findings).run();
}

}  // namespace metric_bisect
