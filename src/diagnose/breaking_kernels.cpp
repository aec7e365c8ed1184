#include "diagnose/breaking_kernels.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/findings.h"
#include "diagnose/metrics/replay.h"
#include "model/kernel_name.h"
#include "model/name_pattern.h"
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
          "The profiler runs one kernel at a time, and the program fails that way with no profiler too. It "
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

class KernelSearch {
 public:
  KernelSearch(Case& state, const Recipe& recipe, const BrokenRun& broken)
      : state_(state), inquiry_(state.inquiry), survey_(state.survey()), recipe_(recipe), broken_(broken) {
    recipe_.stage = Stage::program;
    recipe_.groups.clear();
    recipe_.items = inquiry_.items_of(broken.metrics);
  }

  void run() {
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
    const std::optional<Stop> stop = stop_of([&] {
      if (!lacks_memory && inquiry_.profiler.abilities().chooses_kernels) find_all();
    });
    if (culprits_.empty()) state_.casebook.add(general_);
    if (stop) throw Stopped(*stop);
  }

 private:
  // Each round adds kernels to `culprits_`, and ends the search if the program works without them.
  void find_all() {
    for (std::size_t round = 0; round < kMostSetsOfKernels; ++round) {
      evidence_.clear();
      const Strings kernels = find_one();
      Strings all = culprits_;
      append(all, kernels);
      Recipe others = recipe_;
      others.skipped_kernels = all;
      const bool others_break =
          kernels.empty() || has_broken(probe(say("program, all but {}", listed_names(all)), others));
      if (others_break && round == 0 &&
          has_broken(probe(say("program, no kernel profiled"), only({"metric_bisect_no_such_kernel"})))) {
        general_.evidence = evidence_;
        return general_.cause.push_back(
            say("It breaks even when no kernel is profiled, so the fault lies elsewhere, such as in a memset "
                "or a copy."));
      }
      if (kernels.empty()) return;
      add_finding(kernels);
      culprits_ = all;
      if (!others_break) return;
    }
  }

  Strings find_one() {
    const auto breaks = [&](const Strings& kernels) {
      const ProbeResult result = probe(say("program, only {}", listed_names(kernels)), only(kernels));
      if (!has_broken(result)) return false;
      profiled_before_failure_ = result.launch_counts.value_or(LaunchCounts{}).profiled;
      return true;
    };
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
    // A program that exits with an error of its own may do so now and then, whatever is profiled.
    const bool may_be_noise = !kernels.empty() && broken_.outcome.category == Category::application;
    return may_be_noise && !breaks(kernels) ? Strings{} : kernels;
  }

  // The traced kernels that the user's filters let through, sorted.
  Strings candidates() const {
    Selection selection = inquiry_.target.selection;
    if (recipe_.command && selection.kernel.empty())
      selection.kernel = state_.typed()->selection_of(*recipe_.command).value_or(Selection{}).kernel;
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
    finding.fixes.push_back(
        say("Profile the other kernels with --kernel, and check this one with compute-sanitizer."));
    finding.evidence = evidence_;
    finding.reproducer = inquiry_.profiler.commands_for(only(kernels)).front();
    state_.casebook.add(std::move(finding));
  }

  // Each way of breaking is named only where a probe tells it from the others.
  Breakage classify(const Strings& kernels) {
    // The program gave up part of the way, and the launches at which it did so work by themselves.
    const auto profiled = static_cast<std::int64_t>(profiled_before_failure_);
    const bool gave_up_early = profiled > kLaunchesAroundFailure &&
                               profiled_before_failure_ < launches_of(survey_.facts.kernels, kernels) &&
                               broken_.outcome.category != Category::timeout;
    if (gave_up_early && inquiry_.profiler.abilities().has_windows) {
      Recipe few = only(kernels);
      few.window = {profiled - 1, kLaunchesAroundFailure};
      if (probe(say("program, only the launches where it failed"), few).outcome.succeeded())
        return Breakage::deadline;
    }
    if (!broken_.one_pass_metric.empty()) {
      Recipe one_pass = only(kernels);
      one_pass.items = metric_items({broken_.one_pass_metric});
      if (!broken_.one_pass_was_sampled || !has_broken(probe(say("program, one pass in each run"), one_pass)))
        return Breakage::not_replayable;
    }
    // With this, CUDA itself runs one kernel at a time, and no profiler is involved.
    Recipe serial{.stage = Stage::alone, .environment = recipe_.environment};
    serial.environment.emplace_back("CUDA_LAUNCH_BLOCKING=1");
    return probe(say("program alone, one kernel at a time"), serial).outcome.failed() ? Breakage::must_overlap
                                                                                      : Breakage::other;
  }

  std::string whole_name_of(const std::string& function) const {
    for (const KernelSummary& kernel : survey_.facts.kernels) {
      if (function_name(kernel.name) == function) return kernel.name;
    }
    return function;
  }

  Recipe only(const Strings& kernels) const {
    Recipe recipe = recipe_;
    recipe.only_kernels = kernels;
    return recipe;
  }

  ProbeResult probe(const Message& name, const Recipe& recipe) {
    ProbeResult result = inquiry_.control(name, recipe, {.is_whole = true});
    evidence_.push_back(result.probe);
    return result;
  }

  static bool has_broken(const ProbeResult& result) {
    return program_broke(result.outcome) ||
           (result.outcome.failed() && !names_a_cause(result.outcome.category));
  }

  Case& state_;
  const Inquiry& inquiry_;
  const Survey& survey_;
  Recipe recipe_;
  const BrokenRun& broken_;
  Finding general_;
  Strings culprits_;
  std::vector<std::size_t> evidence_;
  std::uint64_t profiled_before_failure_ = 0;
};

}  // namespace

void find_breaking_kernels(Case& state, const Recipe& recipe, const BrokenRun& broken) {
  KernelSearch(state, recipe, broken).run();
}

}  // namespace metric_bisect
