#include "diagnosis/replay.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/findings.h"
#include "model/metric_name.h"
#include "search/oracle.h"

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
  Investigation(Prober& prober, Strings metrics, Finding& finding)
      : prober_(prober), metrics_(std::move(metrics)), finding_(finding) {}

  // Invariant: profiling the first `good` launches works, and profiling the first `bad` does not.
  void bisect_launches() {
    if (breaks("program, no launch profiled", {.window = LaunchWindow{}})) {
      finding_.cause +=
          " It breaks even when no kernel is profiled, so the fault lies elsewhere, such as in a memset or a "
          "copy.";
      return;
    }
    const std::int64_t most = prober_.job().target.selection.launch_count.value_or(kMostLaunches);
    std::int64_t good = 0;
    std::int64_t bad = 1;
    for (; !first_launches_break(bad); bad = std::min(2 * bad, most)) {
      good = bad;
      if (bad == most || (traced_launches() > 0 && bad >= traced_launches())) return;
    }
    while (bad - good > 1) {
      const std::int64_t middle = good + (bad - good) / 2;
      (first_launches_break(middle) ? bad : good) = middle;
    }
    const bool alone =
        bad == 1 || breaks(fmt::format("program, launch {} only", bad), {.window = LaunchWindow{good, 1}});
    finding_.kernel = failing_kernel_;
    finding_.cause +=
        fmt::format(" Profiling launch {} {} breaks it.", bad, alone ? "alone" : "along with earlier ones");
  }

  void try_each_kernel() {
    const std::vector<KernelSummary> kernels = prober_.report().kernels;
    if (kernels.empty()) return;
    if (breaks("program, no kernel profiled", {.only_kernel = "metric_bisect_no_such_kernel"})) {
      finding_.cause +=
          " It breaks even when no kernel is profiled, so the fault lies elsewhere, such as in a memset or a "
          "copy.";
      return;
    }
    for (std::size_t i = 0; i < std::min(kernels.size(), kMostKernelsByName); ++i) {
      if (!breaks(fmt::format("program, kernel {} only", i + 1), {.only_kernel = kernels[i].name})) continue;
      finding_.kernel = kernels[i].name;
      finding_.cause += " Profiling one kernel alone is enough to break it.";
      return;
    }
  }

  void try_ways_round() {
    Strings tried{
        metrics_.size() == 1
            ? "Fewer metrics do not help: one metric fails too."
            : "One metric works, so collect in groups of one pass: add --max-passes 1 to this command."};
    if (prober_.profiler().abilities().replays_application) {
      const bool works = run("program, application replay", {.replay = Replay::application}).outcome.passed();
      tried.insert(works ? tried.begin() : tried.end(),
                   works
                       ? "Application replay works: add --replay-mode application to the profiler's command."
                       : "Application replay fails too.");
    } else {
      tried.emplace_back("Try application replay: -- ncu --replay-mode application PROGRAM");
    }
    if (!finding_.kernel.empty())
      tried.emplace_back(
          "Profile the other kernels with --kernel, and check this one with compute-sanitizer.");
    finding_.fixes = tried;
  }

 private:
  TrialResult run(const std::string& name, Trial trial) {
    trial.stage = Stage::program;
    trial.metrics = metrics_;
    TrialResult result = prober_.control(name, std::move(trial));
    finding_.evidence.push_back(prober_.report().probes.size() - 1);
    return result;
  }

  bool breaks(const std::string& name, Trial trial) {
    const TrialResult result = run(name, std::move(trial));
    const bool broke = result.outcome.failed() &&
                       (suggests_replay(result.outcome) || !names_a_cause(result.outcome.category));
    if (broke) failing_kernel_ = result.last_kernel;
    return broke;
  }

  bool first_launches_break(std::int64_t count) {
    return breaks(fmt::format("program, first {}", count_of(static_cast<std::size_t>(count), "launch")),
                  {.window = LaunchWindow{0, count}});
  }

  std::int64_t traced_launches() const {
    std::uint64_t calls = 0;
    for (const KernelSummary& kernel : prober_.report().kernels) calls += kernel.calls;
    return static_cast<std::int64_t>(calls);
  }

  Prober& prober_;
  Strings metrics_;
  Finding& finding_;
  std::string failing_kernel_;
};

}  // namespace

bool suggests_replay(const Outcome& outcome) {
  return outcome.failed() &&
         (outcome.category == Category::gpu_fault || outcome.category == Category::application ||
          outcome.category == Category::replay);
}

std::optional<Strings> fails_whenever_replayed(Prober& prober, const Outcome& outcome) {
  const std::vector<Strings> sets = sets_of_several_passes(prober.profiler().catalog());
  for (const Strings& set : sets) {
    if (!prober.control("program, other metrics", {.stage = Stage::program, .metrics = set})
             .outcome.shows(outcome.signature))
      return std::nullopt;
  }
  if (sets.empty()) return std::nullopt;
  const bool has_builtin = prober.profiler().abilities().runs_builtin;
  if (has_builtin &&
      prober.control("built-in kernel, those metrics", {.stage = Stage::builtin, .metrics = sets[0]})
          .outcome.shows(outcome.signature)) {
    return std::nullopt;
  }
  return sets[0];
}

Finding investigate_replay(Prober& prober, const RuleBase& rules, const Strings& metrics,
                           const Outcome& outcome) {
  Outcome replayed = outcome;
  replayed.category = Category::replay;
  Finding finding = finding_for(rules, prober.report(), replayed);
  finding.cause = "The program runs alone, but fails when it is profiled.";
  Investigation investigation(prober, metrics, finding);
  try {
    if (prober.profiler().abilities().has_windows) {
      investigation.bisect_launches();
    } else {
      investigation.try_each_kernel();
    }
    investigation.try_ways_round();
  } catch (const SearchStopped& stop) {
    prober.report().unfinished = stop.what();
  }
  return finding;
}

}  // namespace metric_bisect
