#include "diagnose/survey.h"

#include <algorithm>

#include "diagnose/findings.h"
#include "model/kernel_name.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

// The first launch of a kernel may be a warm-up that is unlike the rest.
constexpr std::int64_t kSampledLaunches = 2;
constexpr std::uint64_t kLaunchesWorthSaving = 10;
constexpr double kSecondsToShowLife = 3;
// A program that lasts this long alone is left to the trace, which can tell whether it ever ends.
constexpr double kSecondsAloneBeforeTrace = 10;
// ncu would take over five hours for these, in one pass.
constexpr std::int64_t kMostTracedLaunches = 1'000'000;

class Surveyor {
 public:
  Surveyor(const Inquiry& inquiry, const SurveyRequest& request)
      : inquiry_(inquiry), request_(request), abilities_(inquiry.profiler.abilities()) {}

  Survey run() {
    if (request_.is_known_to_run) {
      trace();
    } else if (inquiry_.target.selection.kill || request_.enough_launches) {
      survey_until_killed();
    } else {
      survey_to_the_end();
    }
    return survey_;
  }

 private:
  void survey_until_killed() {
    const double seconds = trace();
    if (abilities_.traces && survey_.trace.succeeded()) return;
    survey_.alone = run_alone(2 * seconds + kSecondsToShowLife).outcome;
  }

  void survey_to_the_end() {
    const TrialResult first = run_alone(abilities_.traces ? kSecondsAloneBeforeTrace : 0);
    if (first.outcome.shows({kTimedOut})) {
      survey_.no_end = say(Say::still_running, duration_of(first.seconds));
    } else {
      survey_.alone = first.outcome;
    }
    if (!survey_.alone.succeeded()) return;
    trace();
    const bool was_cut_short =
        abilities_.traces && first.seconds >= kSecondsAloneBeforeTrace && !survey_.no_end;
    if (!was_cut_short || survey_.trace.succeeded()) return;
    const Outcome whole = run_alone(0).outcome;
    if (!whole.shows({kTimedOut})) survey_.alone = whole;
  }

  // One failure that names no cause may be the machine's noise, so the program is blamed only for two.
  TrialResult run_alone(double enough_seconds) const {
    const auto run = [&] {
      return inquiry_.control(say(Say::control_alone),
                              {.stage = Stage::alone, .enough_seconds = enough_seconds});
    };
    TrialResult first = run();
    const Outcome& outcome = first.outcome;
    const bool may_be_noise =
        outcome.failed() && !concerns_machine(outcome.category) && outcome.category != Category::timeout;
    return may_be_noise ? run() : first;
  }

  // Returns its time.
  double trace() {
    if (!abilities_.traces) return 0;
    const Selection& selection = inquiry_.target.selection;
    const std::int64_t most = request_.enough_launches.value_or(kMostTracedLaunches);
    Trial trial{.stage = Stage::trace, .kill = true};
    if (!selection.launch_count) trial.window = LaunchWindow{0, most};
    const TrialResult result = inquiry_.control(say(Say::control_trace), trial);
    const Census census = result.census.value_or(Census{});
    survey_.facts.kernels = result.kernels;
    std::stable_sort(survey_.facts.kernels.begin(), survey_.facts.kernels.end(),
                     [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
    survey_.launches = std::max(census.launches, launches_of(result.kernels));

    const bool reached_limit = trial.window && census.chosen >= static_cast<std::uint64_t>(most);
    if (result.outcome.shows({kTimedOut})) {
      survey_.no_end = say(Say::still_running, duration_of(result.seconds));
    } else {
      survey_.trace = result.outcome;
    }
    if (reached_limit && !request_.enough_launches)
      survey_.no_end = say(Say::still_launching, with_commas(static_cast<std::size_t>(most)));
    if (result.outcome.succeeded() && !reached_limit && !selection.kill && census.launches > 0)
      survey_.facts.census = census;

    const bool is_repetitive = census.chosen > census.shapes * kSampledLaunches + kLaunchesWorthSaving;
    if (abilities_.samples_kernels && is_repetitive && !selection.per_kernel && !selection.launch_count)
      inquiry_.executor.sample(kSampledLaunches);
    return result.seconds;
  }

  const Inquiry& inquiry_;
  const SurveyRequest& request_;
  Abilities abilities_;
  Survey survey_;
};

}  // namespace

Survey survey_program(const Inquiry& inquiry, const SurveyRequest& request) {
  return Surveyor(inquiry, request).run();
}

std::optional<Finding> find_missing_input(const Inquiry& inquiry) {
  const Target& target = inquiry.target;
  // mpirun and its like read their input whether or not the program wants it.
  if (target.program.empty() || !target.input_path.empty() || is_launcher(unprofiled_command(target)))
    return std::nullopt;
  const Outcome outcome =
      inquiry.control(say(Say::control_input), {.stage = Stage::alone, .offers_input = true}).outcome;
  if (!outcome.shows({kReadsInput})) return std::nullopt;
  Finding finding = finding_for(inquiry, outcome);
  finding.cause = {say(Say::reads_input)};
  Message fix{.kind = Say::give_input, .command = inquiry.job.invocation};
  if (fix.command.size() >= 2) fix.command.insert(fix.command.begin() + 2, {"--stdin", "input.txt"});
  finding.fixes = {fix};
  return finding;
}

}  // namespace metric_bisect
