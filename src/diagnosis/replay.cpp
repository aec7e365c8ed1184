#include "diagnosis/replay.h"

#include <algorithm>

#include "diagnosis/findings.h"
#include "model/metric_name.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMetricsForSeveralPasses = 16;
constexpr std::int64_t kMostLaunches = std::int64_t{1} << 24;
constexpr std::size_t kMostKernelsByName = 32;

// Two sets with no metric in common, each spread over the largest unit, whose counters do not fit in one
// pass.
std::vector<Strings> sets_of_several_passes(const Catalog& catalog) {
  Strings names = catalog.names();
  const Strings units = units_by_size(names);
  if (!units.empty() && !units[0].empty())
    std::erase_if(names, [&](const auto& name) { return family_of(name) != units[0]; });
  const std::size_t count = std::min(2 * kMetricsForSeveralPasses, names.size());
  std::vector<Strings> sets(count < 4 ? 0 : 2);
  for (std::size_t i = 0; i < count && !sets.empty(); ++i)
    sets[i % 2].push_back(names[i * names.size() / count]);
  return sets;
}

class Investigation {
 public:
  Investigation(const Inquiry& inquiry, const std::vector<KernelSummary>& kernels, const Strings& metrics,
                Finding finding)
      : inquiry_(inquiry),
        kernels_(kernels),
        items_(inquiry.items_of(metrics)),
        finding_(std::move(finding)) {}

  Answer run() {
    const std::optional<Stop> stop = stop_of([&] {
      if (inquiry_.profiler.abilities().has_windows) {
        bisect_launches();
      } else {
        try_each_kernel();
      }
      try_ways_round();
    });
    finding_.detail = BreaksProgram{kernel_};
    return {.findings = {finding_}, .stop = stop};
  }

 private:
  // Invariant: profiling the first `good` launches works, and profiling the first `bad` does not.
  void bisect_launches() {
    if (breaks(say(Say::control_no_launch), {.window = LaunchWindow{}}))
      return finding_.cause.push_back(say(Say::breaks_with_no_kernel));
    const std::int64_t most = inquiry_.target.selection.launch_count.value_or(kMostLaunches);
    std::int64_t good = 0;
    std::int64_t bad = 1;
    for (; !first_launches_break(bad); bad = std::min(2 * bad, most)) {
      good = bad;
      if (bad == most || (traced_launches() > 0 && bad >= traced_launches())) return;
    }
    while (bad - good > 1) {
      const std::int64_t middle = good + (bad - good) / 2;
      if (first_launches_break(middle)) {
        bad = middle;
      } else {
        good = middle;
      }
    }
    const std::string launch = std::to_string(bad);
    const bool alone =
        bad == 1 || breaks(say(Say::control_one_launch, launch), {.window = LaunchWindow{good, 1}});
    kernel_ = last_kernel_to_break_;
    finding_.cause.push_back(say(alone ? Say::launch_breaks_alone : Say::launch_breaks_after_others, launch));
  }

  void try_each_kernel() {
    if (kernels_.empty()) return;
    if (breaks(say(Say::control_no_kernel), {.only_kernel = "metric_bisect_no_such_kernel"}))
      return finding_.cause.push_back(say(Say::breaks_with_no_kernel));
    for (std::size_t i = 0; i < std::min(kernels_.size(), kMostKernelsByName); ++i) {
      if (!breaks(say(Say::control_one_kernel, std::to_string(i + 1)), {.only_kernel = kernels_[i].name}))
        continue;
      kernel_ = kernels_[i].name;
      return finding_.cause.push_back(say(Say::one_kernel_breaks));
    }
  }

  void try_ways_round() {
    Messages fixes{say(items_.size() == 1 ? Say::fewer_metrics_fail : Say::one_pass_works)};
    if (!inquiry_.profiler.abilities().replays_application) {
      fixes.push_back(say(Say::try_application_replay));
    } else if (probe(say(Say::control_application_replay), {.replay = Replay::application})
                   .outcome.succeeded()) {
      fixes.insert(fixes.begin(), say(Say::application_replay_works));
    } else {
      fixes.push_back(say(Say::application_replay_fails));
    }
    if (!kernel_.empty()) fixes.push_back(say(Say::profile_other_kernels));
    finding_.fixes = fixes;
  }

  TrialResult probe(const Message& name, Trial trial) {
    trial.stage = Stage::program;
    trial.items = items_;
    TrialResult result = inquiry_.control(name, std::move(trial));
    finding_.evidence.push_back(inquiry_.executor.probes().size() - 1);
    return result;
  }

  bool breaks(const Message& name, Trial trial) {
    const TrialResult result = probe(name, std::move(trial));
    const bool broke =
        program_died(result.outcome) || (result.outcome.failed() && !names_a_cause(result.outcome.category));
    if (broke) last_kernel_to_break_ = result.last_kernel;
    return broke;
  }

  bool first_launches_break(std::int64_t count) {
    return breaks(say(Say::control_first_launches, count_of(static_cast<std::size_t>(count), "launch")),
                  {.window = LaunchWindow{0, count}});
  }

  std::int64_t traced_launches() const {
    std::uint64_t calls = 0;
    for (const KernelSummary& kernel : kernels_) calls += kernel.calls;
    return static_cast<std::int64_t>(calls);
  }

  const Inquiry& inquiry_;
  const std::vector<KernelSummary>& kernels_;
  Items items_;
  Finding finding_;
  std::string last_kernel_to_break_;
  std::string kernel_;
};

}  // namespace

std::optional<Strings> fails_whenever_replayed(const Inquiry& inquiry, const Outcome& outcome) {
  const auto fails_alike = [&](Say name, Stage stage, const Strings& set) {
    return inquiry.control(say(name), {.stage = stage, .items = metric_items(set)})
        .outcome.shows(outcome.signature);
  };
  const std::vector<Strings> sets = sets_of_several_passes(inquiry.profiler.catalog());
  if (sets.empty()) return std::nullopt;
  for (const Strings& set : sets) {
    if (!fails_alike(Say::control_other_metrics, Stage::program, set)) return std::nullopt;
  }
  const bool has_builtin = inquiry.profiler.abilities().runs_builtin;
  if (has_builtin && fails_alike(Say::control_builtin_those_metrics, Stage::builtin, sets[0]))
    return std::nullopt;
  return sets[0];
}

Answer investigate_replay(const Inquiry& inquiry, const std::vector<KernelSummary>& kernels,
                          const Strings& metrics, const Outcome& outcome) {
  Outcome replayed = outcome;
  replayed.category = Category::replay;
  Finding finding = finding_for(inquiry, replayed);
  finding.cause = {say(Say::breaks_when_profiled)};
  return Investigation(inquiry, kernels, metrics, std::move(finding)).run();
}

}  // namespace metric_bisect
