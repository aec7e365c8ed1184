#include "diagnose/baseline.h"

#include <algorithm>

#include "base/files.h"
#include "diagnose/findings.h"
#include "model/kernel_name.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

// The first launch of a kernel may be a warm-up that is unlike the rest.
constexpr std::int64_t kSampledLaunches = 2;
constexpr std::uint64_t kLaunchesWorthSaving = 10;
constexpr double kSecondsToShowLife = 3;
// So that a trace which is cut short still shows the program's first kernels.
constexpr std::int64_t kFewestTracedLaunches = 2000;
// ncu would take over five hours for so many launches, in one pass.
constexpr std::int64_t kMostTracedLaunches = 1'000'000;

Message waiting_for_ever(double seconds) {
  return say(
      "The program had not ended by itself after {}, and was waiting rather than working, as a server does. "
      "If it is only slow, give --timeout.",
      duration_of(seconds));
}

class BaselineRun {
 public:
  BaselineRun(const Inquiry& inquiry, const BaselineRequest& request)
      : inquiry_(inquiry), request_(request), abilities_(inquiry.profiler.abilities()) {}

  Baseline run() {
    const double seconds = trace();
    if (abilities_.traces && baseline_.trace.succeeded()) return baseline_;
    const bool is_killed = inquiry_.target.selection.kill || request_.enough_launches;
    const ProbeResult alone = run_alone(is_killed ? 2 * seconds + kSecondsToShowLife : 0);
    if (alone.outcome.shows({kTimedOut})) {
      baseline_.no_end = waiting_for_ever(alone.seconds);
    } else {
      baseline_.alone = alone.outcome;
      baseline_.seconds_alone = alone.seconds;
    }
    baseline_.fails_only_when_rerun =
        request_.has_ended_well && baseline_.alone.failed() && !concerns_machine(baseline_.alone.category);
    return baseline_;
  }

 private:
  // One failure that names no cause may be the machine's noise, so the program is blamed only for two.
  ProbeResult run_alone(double enough_seconds) const {
    const auto run = [&] {
      return inquiry_.control(say("program alone"),
                              {.stage = Stage::alone, .environment = request_.environment},
                              {.enough_seconds = enough_seconds});
    };
    ProbeResult first = run();
    const Outcome& outcome = first.outcome;
    const bool may_be_noise =
        outcome.failed() && !concerns_machine(outcome.category) && outcome.category != Category::timeout;
    return may_be_noise ? run() : first;
  }

  // Returns the trace's time.
  double trace() {
    if (!abilities_.traces) return 0;
    const Selection& selection = inquiry_.target.selection;
    const std::int64_t most =
        std::max(request_.enough_launches.value_or(kMostTracedLaunches), kFewestTracedLaunches);
    Recipe probe{.stage = Stage::trace, .environment = request_.environment, .kill = true};
    if (!selection.launch_count) probe.window = LaunchWindow{0, most};
    const ProbeResult result =
        inquiry_.control(makes_timelines(backend_of(inquiry_.target)) ? say("program under our own trace")
                                                                      : say("program traced, no metrics"),
                         probe);
    const LaunchCounts launch_counts = result.launch_counts.value_or(LaunchCounts{});
    baseline_.facts.kernels = result.kernels;
    std::stable_sort(baseline_.facts.kernels.begin(), baseline_.facts.kernels.end(),
                     [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
    baseline_.launches = std::max(launch_counts.launches, launches_of(result.kernels));

    const bool reached_limit = probe.window && launch_counts.chosen >= static_cast<std::uint64_t>(most);
    if (result.trace && !(reached_limit && request_.enough_launches)) baseline_.traced = result;
    if (baseline_.traced && reached_limit)
      baseline_.traced->problems.push_back(" has only the first " +
                                           count_of(static_cast<std::size_t>(most), "launch"));
    if (result.launches && !result.launches->launches.empty()) baseline_.facts.launches = result.launches;
    if (result.outcome.shows({kTimedOut})) {
      baseline_.no_end = waiting_for_ever(result.seconds);
    } else {
      baseline_.trace = result.outcome;
    }
    if (reached_limit && !request_.enough_launches)
      baseline_.no_end =
          say("The program had not ended after {} launches.", with_commas(static_cast<std::size_t>(most)));
    if (result.outcome.succeeded() && !reached_limit && !selection.kill && launch_counts.launches > 0)
      baseline_.facts.launch_counts = launch_counts;

    const bool is_repetitive =
        launch_counts.chosen > launch_counts.shapes * kSampledLaunches + kLaunchesWorthSaving;
    if (abilities_.samples_kernels && is_repetitive && !selection.per_kernel && !selection.launch_count)
      baseline_.sample = kSampledLaunches;
    return result.seconds;
  }

  const Inquiry& inquiry_;
  const BaselineRequest& request_;
  Abilities abilities_;
  Baseline baseline_;
};

}  // namespace

Baseline run_baseline(const Inquiry& inquiry, const BaselineRequest& request) {
  return BaselineRun(inquiry, request).run();
}

std::optional<Finding> find_missing_input(const Inquiry& inquiry) {
  const Target& target = inquiry.target;
  // mpirun and its like read their input whether or not the program wants it.
  if (target.program.empty() || has_input(target.input_path) || is_launcher(unprofiled_command(target)))
    return std::nullopt;
  const Outcome outcome =
      inquiry.control(say("program alone, given input"), {.stage = Stage::alone, .offers_input = true})
          .outcome;
  if (!outcome.shows({kReadsInput})) return std::nullopt;
  Finding finding = finding_for(inquiry, outcome);
  finding.cause = {say("The program reads its standard input, and was given none.")};
  Message fix = say("Put the program's input in a file, and run:").with_command(inquiry.job.invocation);
  if (fix.command.size() >= 2) fix.command.insert(fix.command.begin() + 2, {"--stdin", "input.txt"});
  finding.fixes = {fix};
  return finding;
}

}  // namespace metric_bisect
