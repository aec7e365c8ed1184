// Finds the kernels whose profiling breaks the program, and in what way.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/findings.h"
#include "diagnose/investigators/investigators.h"
#include "diagnose/launches.h"
#include "diagnose/metrics/controls.h"
#include "model/kernel_name.h"
#include "search/failing_subset.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostSetsOfKernels = 6;
constexpr std::int64_t kLaunchesAroundFailure = 2;

Message cause_of(Breakage breakage, const Strings& kernels) {
  switch (breakage) {
    case Breakage::not_replayable:
      return say(
          "The kernel {} works when it is profiled in one pass, and breaks when it is replayed for more. "
          "Kernels that talk to the host or to another GPU behave this way.",
          listed_names(kernels));
    case Breakage::must_overlap:
      return say(
          "The profiler runs one kernel at a time, and the program also fails when CUDA does that with no "
          "profiler. It "
          "fails when {} is profiled, even in one pass. Kernels that wait for each other, such as NCCL's, "
          "behave this way.",
          listed_names(kernels));
    case Breakage::deadline:
      return say(
          "It fails when many launches of {} are profiled, and works when only the launches at which it "
          "failed are. Programs with a deadline or a watchdog behave this way, because profiling slows each "
          "launch.",
          listed_names(kernels));
    default:
      return say("Profiling only {} is enough to break it.", listed_names(kernels));
  }
}

bool has_broken(const ProbeResult& result) {
  return program_broke(result.outcome) ||
         (result.outcome.failed() && !names_a_cause(result.outcome.category));
}

// An option that is not about the choice of launches may be the cause, and no kernel is to be blamed for it.
Recipe with_filters_only(const Grammar& grammar, Recipe recipe) {
  std::erase_if(recipe.command.value().options, [&](const TypedOption& option) {
    const Strings kept{"replay-mode", "target-processes", "profile-child-processes", "kill", "config-file"};
    return !grammar.has_role(option.name, Role::filters) && !grammar.has_role(option.name, Role::enables) &&
           !contains(kept, option.name);
  });
  return recipe;
}

class KernelSearch {
 public:
  KernelSearch(const Case& known, const Recipe& recipe, const BrokenRun& broken)
      : known_(known),
        inquiry_(known.inquiry()),
        baseline_(known.baseline(recipe)),
        recipe_(recipe),
        broken_(broken) {
    recipe_.stage = Stage::program;
    recipe_.groups.clear();
    recipe_.items = inquiry_.items_of(broken.metrics);
    culprits_ = recipe.skipped_kernels;

    const bool lacks_memory = broken_.outcome.category == Category::out_of_memory;
    Outcome outcome = broken_.outcome;
    if (!lacks_memory) outcome.category = Category::replay;
    general_ = finding_for(inquiry_, outcome);
    general_.signature = broken_.outcome.signature;
    general_.cause = {say("The program runs alone, but fails when it is profiled.")};
    general_.detail = BreaksProgram{};
    if (!broken_.one_pass_was_sampled && !lacks_memory)
      general_.fixes = {broken_.one_pass_metric.empty()
                            ? say("Fewer metrics do not help: one metric fails too.")
                            : say("One metric works, so collect in groups of one pass: add --max-passes 1 to "
                                  "this command.")};
    if (lacks_memory) {
      general_.breakage = Breakage::out_of_memory;
      general_.cause.push_back(
          say("It runs out of memory then. To replay a kernel, the profiler keeps a copy of the program's "
              "GPU memory."));
    }
  }

  Answer search_all() {
    const bool can_search =
        general_.breakage != Breakage::out_of_memory && inquiry_.profiler.abilities().chooses_kernels;
    const std::optional<Stop> stop = can_search ? stop_of([&] { find_all(); }) : std::nullopt;
    return {.findings = findings_.empty() ? std::vector{general_} : findings_, .stop = stop};
  }

  // Tries that kernel alone, first in one pass with `metric`, which works on the built-in kernel. It finds
  // nothing unless the kernel is enough to break the program.
  Answer try_one(const std::string& kernel, const std::string& metric) {
    const Items all_metrics = std::exchange(recipe_.items, metric_items({metric}));
    if (breaks({kernel}, say("program, only {} in one pass", listed_names({kernel})))) {
      if (breaks_with_no_kernel()) return {};
      general_.fixes = {say("Fewer metrics do not help: one metric fails too.")};
    } else {
      recipe_.items = all_metrics;
      broken_.one_pass_metric = metric;
      general_.fixes.clear();
      if (!breaks({kernel})) return {};
    }
    const Breakage breakage = classify({kernel});
    if (breakage != Breakage::other || is_confirmed({kernel})) add_finding({kernel}, breakage);
    return {.findings = findings_};
  }

 private:
  // Each round adds kernels to `culprits_`, and ends the search if the program works without them.
  void find_all() {
    for (std::size_t round = 0; round < kMostSetsOfKernels; ++round) {
      evidence_.clear();
      const Strings kernels = find_one();
      Strings all = culprits_;
      append(all, kernels);
      const bool others_break =
          kernels.empty() || has_broken(probe(say("program, all but {}", listed_names(all)),
                                              with_kernels(known_, recipe_, {}, all)));
      if (others_break && round == 0 && breaks_with_no_kernel()) {
        general_.evidence = evidence_;
        return general_.cause.push_back(
            say("It breaks even when no kernel is profiled, so the fault lies elsewhere, such as in a memset "
                "or a copy."));
      }
      if (kernels.empty()) return;
      add_finding(kernels, classify(kernels));
      culprits_ = all;
      if (!others_break) return;
    }
  }

  Strings find_one() {
    const std::string named = inquiry_.executor.last_kernel_to_fail();
    Strings kernels{function_name(named)};
    if (named.empty() || contains(culprits_, kernels[0]) || !breaks(kernels)) {
      const Strings names = candidates();
      Items items;
      for (const auto& name : names) items.push_back({ItemKind::kernel, name});
      kernels =
          names_of(minimal_failing_subset(
                       items, [&](const MetricSet& set) { return breaks(names_of(set, names)); }, false),
                   names);
    }
    return kernels.empty() || is_confirmed(kernels) ? kernels : Strings{};
  }

  bool breaks(const Strings& kernels, const std::optional<Message>& name = {}) {
    const ProbeResult result =
        probe(name.value_or(say("program, only {}", listed_names(kernels))), only(kernels));
    if (!has_broken(result)) return false;
    profiled_before_failure_ = result.launch_counts.value_or(LaunchCounts{}).profiled;
    return true;
  }

  bool breaks_with_no_kernel() {
    return has_broken(probe(say("program, no kernel profiled"), only({"metric_bisect_no_such_kernel"})));
  }

  // A program that exits with an error of its own may do so now and then, whatever is profiled.
  bool is_confirmed(const Strings& kernels) {
    return broken_.outcome.category != Category::application || breaks(kernels);
  }

  // The kernels of the launches that the user's filters choose, sorted.
  Strings candidates() const {
    const std::optional<LaunchSet> chosen = launches_chosen(known_, recipe_);
    Strings names =
        kernels_in(chosen ? tally_of(*baseline_.facts.launches, *chosen) : tally_of(baseline_.facts.kernels));
    std::erase_if(names, [&](const std::string& name) { return contains(culprits_, name); });
    return names;
  }

  void add_finding(const Strings& kernels, Breakage breakage) {
    Finding finding = general_;
    finding.detail = BreaksProgram{whole_name_of(kernels.front()), kernels};
    finding.breakage = breakage;
    finding.cause.push_back(cause_of(breakage, kernels));
    finding.fixes.push_back(
        say("Profile only the other kernels, and check this one with compute-sanitizer."));
    finding.evidence = evidence_;
    finding.reproducer = inquiry_.profiler.commands_for(only(kernels)).front();
    findings_.push_back(std::move(finding));
  }

  // Each way of breaking is named only where a probe tells it from the others.
  Breakage classify(const Strings& kernels) {
    if (general_.breakage == Breakage::out_of_memory) return Breakage::out_of_memory;
    if (gives_up_early(kernels)) return Breakage::deadline;
    if (!broken_.one_pass_metric.empty()) {
      Recipe one_pass = only(kernels);
      one_pass.items = metric_items({broken_.one_pass_metric});
      if (!broken_.one_pass_was_sampled || !has_broken(probe(say("program, one pass in each run"), one_pass)))
        return Breakage::not_replayable;
    }
    // With this variable, CUDA itself runs one kernel at a time, and no profiler is involved.
    Recipe serial{.stage = Stage::alone, .environment = recipe_.environment};
    serial.environment.emplace_back("CUDA_LAUNCH_BLOCKING=1");
    const bool needs_overlap = probe(say("program alone, one kernel at a time"), serial).outcome.failed();
    return needs_overlap && !works_with_application_replay(kernels) ? Breakage::must_overlap
                                                                    : Breakage::other;
  }

  // Other kernels may be the ones that must overlap. A kernel that lacks its peer makes the program fail or
  // hang, so this run is spent only where the profiler has an error of its own.
  bool works_with_application_replay(const Strings& kernels) {
    const Category category = broken_.outcome.category;
    if (category == Category::application || category == Category::timeout ||
        !inquiry_.profiler.abilities().replays_application)
      return false;
    Recipe recipe = only(kernels);
    recipe.replay = Replay::application;
    return probe(say("program, only {} with application replay", listed_names(kernels)), recipe)
        .outcome.succeeded();
  }

  // Whether the program gave up part of the way, and the launches at which it did so work by themselves.
  bool gives_up_early(const Strings& kernels) {
    Recipe few = only(kernels);
    const std::optional<LaunchSet> chosen = launches_chosen(known_, few);
    const std::uint64_t launches = chosen ? chosen->size() : launches_of(baseline_.facts.kernels, kernels);
    const auto profiled = static_cast<std::int64_t>(profiled_before_failure_);
    // With several processes, the rows do not say how far the one that gave up had got.
    const bool has_one_process = baseline_.facts.launch_counts.value_or(LaunchCounts{}).processes <= 1;
    if (!has_one_process || profiled <= kLaunchesAroundFailure || profiled_before_failure_ >= launches ||
        broken_.outcome.category == Category::timeout || !inquiry_.profiler.abilities().has_windows)
      return false;
    few.recount = {.skip = counts_of(known_, few).launch_skip + profiled - 1,
                   .count = kLaunchesAroundFailure};
    return probe(say("program, only the launches where it failed"), few).outcome.succeeded();
  }

  std::string whole_name_of(const std::string& function) const {
    for (const KernelSummary& kernel : baseline_.facts.kernels) {
      if (function_name(kernel.name) == function) return kernel.name;
    }
    return function;
  }

  Recipe only(const Strings& kernels) const { return with_kernels(known_, recipe_, kernels, {}); }

  ProbeResult probe(const Message& name, const Recipe& recipe) {
    ProbeResult result = inquiry_.control(name, recipe, {.is_whole = true});
    evidence_.push_back(result.probe);
    return result;
  }

  const Case& known_;
  const Inquiry& inquiry_;
  const Baseline& baseline_;
  Recipe recipe_;
  BrokenRun broken_;
  Finding general_;
  Strings culprits_;
  std::vector<Finding> findings_;
  std::vector<std::size_t> evidence_;
  std::uint64_t profiled_before_failure_ = 0;
};

}  // namespace

// The profiler names the kernel at which it failed, or its last row does. Trying that kernel first saves the
// controls and the search, which each run the program.
Lead try_named_kernel(const Case& known, const Attempt& attempt) {
  const Inquiry& inquiry = known.inquiry();
  const Abilities abilities = inquiry.profiler.abilities();
  const std::string kernel = function_name(attempt.last_run().last_kernel);
  if (!attempt.recipe.command || !has_broken(attempt.last_run()) || kernel.empty() ||
      !abilities.chooses_kernels || !abilities.runs_builtin || attempt.result().shows({kRunsDiffer}) ||
      !inquiry.job.metrics.items.empty() || contains(attempt.recipe.skipped_kernels, kernel))
    return {};
  const Baseline& baseline = known.baseline(attempt.recipe);
  const bool may_be_launched =
      baseline.facts.kernels.empty() || tally_of(baseline.facts.kernels).contains(kernel);
  if (!baseline.alone.succeeded() || !may_be_launched) return {};

  const auto works_on_builtin = [&](const Message& name, const Strings& metrics) {
    const Recipe recipe{.stage = Stage::builtin,
                        .items = inquiry.items_of(metrics),
                        .environment = attempt.recipe.environment};
    return inquiry.shared_control(name, recipe).outcome.succeeded();
  };
  for (const auto& metric : inquiry.profiler.catalog().unrelated_names(2)) {
    if (!works_on_builtin(say("built-in kernel, one metric"), {metric})) continue;
    const BrokenRun broken{known.metrics_that_failed(attempt), attempt.result()};
    // Metrics that fail on any kernel are no fault of this one. The program's own error is not theirs.
    if (!attempt.failed_as(Category::application) &&
        !works_on_builtin(say("built-in kernel, those metrics"), broken.metrics))
      return {};
    return {KernelSearch(known, with_filters_only(known.typed()->grammar(), attempt.recipe), broken)
                .try_one(kernel, metric)};
  }
  return {};
}

Answer search_kernels(const Case& known, const Recipe& recipe, const BrokenRun& broken) {
  return KernelSearch(known, recipe, broken).search_all();
}

}  // namespace metric_bisect
