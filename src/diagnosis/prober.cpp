#include "diagnosis/prober.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/installation.h"
#include "base/limits.h"
#include "process/interrupt.h"
#include "process/parallel.h"
#include "report/messages.h"
#include "search/search.h"

namespace metric_bisect {
namespace {

constexpr double kUntimedSeconds = 3600;
constexpr double kSlackSeconds = 30;
constexpr double kMargin = 3;
// Running one kernel at a time, and the 20 to 35 ms that ncu takes for a launch, each with a margin.
constexpr double kSlowdownOfOnePass = 10;
constexpr double kSecondsPerLaunch = 0.1;
constexpr double kSecondsPerConfiguredName = 0.02;
// For a set whose pass count is not known. A whole chip needs 200 to 650, and the margin covers the rest.
constexpr std::size_t kMostPasses = 500;
constexpr std::size_t kLargestHashedProgram = 64 * limits::kMebibyte;

// A rebuilt program is another program.
std::string describe_program(const Strings& words) {
  std::string description = shell_join(words);
  for (const auto& word : words) {
    const bool is_code = word.ends_with(".py") || word.ends_with(".sh");
    const std::string path = &word == words.data() ? find_program(word) : word;
    std::error_code error;
    const auto size = std::filesystem::file_size(path, error);
    if (error || (&word != words.data() && !is_code)) continue;
    description += fmt::format(" [{}]", size > kLargestHashedProgram
                                            ? std::to_string(size)
                                            : fingerprint(read_if_present(path, kLargestHashedProgram)));
  }
  return description;
}

// Release 1's two filters come first, and the others only where they are used, so that its journals still
// fit.
std::string describe_selection(const Target& target) {
  const Selection& selection = target.selection;
  std::string text = fmt::format("{} {}", selection.kernel, selection.launch_count.value_or(-1));
  if (selection != Selection{.kernel = selection.kernel, .launch_count = selection.launch_count}) {
    text += fmt::format(" {} {} {} {} {} {}", shell_quote(selection.skip_kernel), selection.launch_skip,
                        selection.per_kernel.value_or(-1), shell_join(selection.nvtx_include),
                        selection.profile_from_start, selection.kill);
  }
  if (!target.input_path.empty())
    text += " input " + fingerprint(read_if_present(target.input_path, kLargestHashedProgram));
  return text;
}

std::string key_of(const Trial& trial) {
  std::string key = fmt::format("{}/{}", name_of(trial.stage), fingerprint(join(trial.metrics, "\n")));
  if (trial.window) key += fmt::format("/{}+{}", trial.window->skip, trial.window->count);
  if (!trial.only_kernel.empty()) key += "/" + fingerprint(trial.only_kernel);
  if (trial.per_kernel) key += fmt::format("/sample{}", *trial.per_kernel);
  return trial.replay == Replay::application ? key + "/application" : key;
}

}  // namespace

Journal::Identity identity_of(const Target& target) {
  return {{"target", target.profiler == "command"
                         ? "--run " + target.run
                         : fmt::format("{} {} {} {}", target.profiler, target.mode, target.chip, target.gpu)},
          {"availability image",
           target.needs_gpu || target.availability.empty() ? "" : fingerprint(target.availability)},
          {"program", describe_program(target.program)},
          {"profiler command", shell_join(target.typed_command)},
          {"kernel filter", describe_selection(target)},
          {"version of CUPTI or the profiler",
           fmt::format("{} {}", target.profiler_version,
                       std::filesystem::path(target.profiler_path).filename().string())}};
}

std::size_t width_of(const Job& job, Stage stage) {
  const Target& target = job.target;
  if (stage == Stage::configuration || !target.launcher.empty()) return job.jobs;
  if (target.profiler == "command" && target.devices.empty()) return job.jobs;
  return std::max<std::size_t>(target.devices.size(), 1);
}

Outcome within_pass_limit(Outcome outcome, std::optional<int> max_passes) {
  if (!outcome.passed() || outcome.passed_within(max_passes)) return outcome;
  Outcome over = failure(Category::metric_conflict, {kTooManyPasses},
                         fmt::format("needs {}, and the limit is {}",
                                     count_of(static_cast<std::size_t>(outcome.passes.value_or(0)), "pass"),
                                     max_passes.value_or(0)));
  over.passes = outcome.passes;
  return over;
}

Prober::Prober(const Job& job, Profiler& profiler, Journal& journal, Report& report)
    : job_(job), profiler_(profiler), journal_(journal), report_(report) {}

std::vector<TrialResult> Prober::run(std::vector<Trial> trials) { return run_all(std::move(trials), ""); }

TrialResult Prober::control(const std::string& name, Trial trial) {
  const Stage stage = trial.stage;
  TrialResult result = run_all({std::move(trial)}, name).front();
  if (result.outcome.passed()) control_seconds_.emplace(stage, result.seconds);
  return result;
}

void Prober::distrust_recent_failures() { journal_.forget(std::exchange(recent_failures_, {})); }

std::vector<TrialResult> Prober::run_all(std::vector<Trial> trials, const std::string& control) {
  const std::size_t width = width_of(job_, trials.front().stage);
  const std::size_t allowed =
      std::min(trials.size(), job_.max_probes.value_or(SIZE_MAX) - report_.probes.size());
  std::vector<Pending> batch;
  for (std::size_t i = 0; i < allowed; ++i) {
    if (trials[i].stage == Stage::program && !trials[i].window) trials[i].per_kernel = per_kernel_;
    std::string key = key_of(trials[i]);
    key += fmt::format("#{}", ++occurrences_[key]);
    batch.push_back({std::move(trials[i]), key, journal_.take_result(key)});
    if (batch.back().result) ++report_.resumed_probes;
  }
  std::string stop = allowed < trials.size() ? "--max-probes was reached" : "";
  try {
    if (job_.on_progress && !batch.empty()) {
      job_.on_progress({report_.probes.size(),
                        control.empty() ? std::string(name_of(batch[0].trial.stage)) : control,
                        batch[0].trial.metrics.size()});
    }
    run_side_by_side(batch.size(), width,
                     [&](std::size_t index, std::size_t slot) { execute(batch[index], slot); });
  } catch (const Interrupted& error) {
    stop = error.what();
  } catch (const LauncherFailed& error) {
    stop = error.what();
  } catch (const SearchStopped& error) {
    stop = error.what();
  }
  std::vector<TrialResult> results;
  for (Pending& pending : batch) {
    if (!pending.result) continue;
    log(pending, control);
    results.push_back(std::move(*pending.result));
  }
  if (!stop.empty()) throw SearchStopped(stop);
  return results;
}

void Prober::execute(Pending& pending, std::size_t slot) {
  if (pending.result) return;
  const double left = job_.max_seconds.value_or(1e9) - seconds_since(start_);
  const double timeout = pending.trial.timeout > 0 ? pending.trial.timeout : timeout_for(pending.trial);
  pending.trial.slot += slot;
  pending.trial.timeout = std::min(timeout, left);
  TrialResult result;
  if (left > 0) retry_launch([&] { result = profiler_.run(pending.trial); });
  // A probe that the budget cut short did not hang.
  if (left <= 0 || (left < timeout && result.outcome.shows({"timeout"})))
    throw SearchStopped("--max-time was reached");
  result.table = {};
  if (pending.trial.metrics.size() > 1 && pending.trial.stage != Stage::typed) result.command.clear();
  journal_.add(pending.key, result);
  pending.result = std::move(result);
}

void Prober::log(Pending& pending, const std::string& control) {
  const Trial& trial = pending.trial;
  TrialResult& result = *pending.result;  // NOLINT(bugprone-unchecked-optional-access): the caller checked.
  if (result.outcome.passed()) {
    if (!trial.metrics.empty()) recent_failures_.clear();
    slowest_pass_[trial.stage] = std::max(slowest_pass_[trial.stage], result.seconds);
    if (result.outcome.passes && job_.target.needs_gpu)
      known_passes_[fingerprint(join(trial.metrics, "\n"))] = *result.outcome.passes;
  } else {
    recent_failures_.push_back(pending.key);
  }
  if (control.empty()) result.outcome = within_pass_limit(result.outcome, job_.max_passes);

  ProbeRecord record{.stage = std::string(name_of(trial.stage)),
                     .control = control,
                     .set = positions_of(trial.metrics, report_.metrics),
                     .outcome = result.outcome,
                     .seconds = result.seconds,
                     .command = control.empty() ? Strings{} : result.command};
  record.outcome.suspects = {};
  if (record.set.size() < trial.metrics.size()) {
    std::set_difference(trial.metrics.begin(), trial.metrics.end(), report_.metrics.begin(),
                        report_.metrics.end(), std::back_inserter(record.others));
  }
  report_.probes.push_back(std::move(record));
  Messages notes = result.notes;
  const Census census = result.census.value_or(Census{});
  if (trial.stage == Stage::trace && census.launches > 0) traced_launches_ = census.launches;
  const bool profiled_program =
      (trial.stage == Stage::program || trial.stage == Stage::typed) && !trial.window;
  if (profiled_program && result.outcome.passed() && traced_launches_) {
    report_.coverage = {*traced_launches_, census.profiled};
    for (const auto& [reason, count] : census.left_out) notes.push_back(describe_left_out(reason, count));
  }
  for (const auto& note : to_text(notes)) {
    if (!contains(report_.notes, note)) report_.notes.push_back(note);
  }
}

// A control is one pass, and a probe takes at most that for each of its own passes.
double Prober::timeout_for(const Trial& trial) const {
  if (job_.timeout) return *job_.timeout;
  const double configuring =
      kSlackSeconds + kSecondsPerConfiguredName * static_cast<double>(trial.metrics.size());
  if (trial.stage == Stage::configuration) return kSlackSeconds + configuring;
  const auto control = control_seconds_.find(trial.stage);
  if (control == control_seconds_.end()) {
    if (trial.stage == Stage::builtin) return 10 * kSlackSeconds;
    const auto alone = control_seconds_.find(Stage::alone);
    if (alone == control_seconds_.end() || !traced_launches_) return kUntimedSeconds;
    return 2 * kSlackSeconds + kSlowdownOfOnePass * alone->second +
           kSecondsPerLaunch * static_cast<double>(*traced_launches_);
  }
  std::size_t passes = 0;
  for (const auto& name : trial.metrics) passes += contains(name, ":") ? kMostPasses / 10 : 2;
  const auto known = known_passes_.find(fingerprint(join(trial.metrics, "\n")));
  passes =
      known == known_passes_.end() ? std::min(passes, kMostPasses) : static_cast<std::size_t>(known->second);
  return configuring +
         kMargin * std::max(control->second * static_cast<double>(passes), slowest_pass_.at(trial.stage));
}

}  // namespace metric_bisect
