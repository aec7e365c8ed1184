#include "diagnosis/executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <system_error>

#include "base/error.h"
#include "process/interrupt.h"
#include "process/parallel.h"

namespace metric_bisect {
namespace {

std::string key_of(const Trial& trial) {
  std::string key =
      fmt::format("{}/{}", kStageNames.of(trial.stage), fingerprint(join(spellings_of(trial.items), "\n")));
  if (trial.window) key += fmt::format("/{}+{}", trial.window->skip, trial.window->count);
  if (!trial.only_kernel.empty()) key += "/" + fingerprint(trial.only_kernel);
  if (trial.per_kernel) key += fmt::format("/sample{}", *trial.per_kernel);
  return trial.replay == Replay::application ? key + "/application" : key;
}

// A stored timeout says nothing about a run that is given longer.
bool holds_under(const TrialResult& stored, double timeout) {
  const double allowed = stored.timeout > 0 ? stored.timeout : stored.seconds;
  return !stored.outcome.shows({kTimedOut}) || timeout <= allowed;
}

}  // namespace

std::size_t width_of(const Job& job, Stage stage) {
  const Target& target = job.target;
  if (stage == Stage::configuration || !target.launcher.empty()) return job.jobs;
  if (backend_of(target).is_users_command && target.devices.empty()) return job.jobs;
  return std::max<std::size_t>(target.devices.size(), 1);
}

Outcome within_pass_limit(Outcome outcome, std::optional<int> max_passes) {
  if (!outcome.succeeded() || outcome.succeeded_within(max_passes)) return outcome;
  const std::string needed = count_of(static_cast<std::size_t>(outcome.replay_passes.value_or(0)), "pass");
  Outcome over = failure(Category::metric_conflict, {kTooManyPasses},
                         fmt::format("needs {}, and the limit is {}", needed, max_passes.value_or(0)));
  over.replay_passes = outcome.replay_passes;
  return over;
}

std::optional<Stop> stop_of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Stopped& stopped) {
    return stopped.stop;
  } catch (const Interrupted&) {
    return Stop{StopReason::interrupted};
  } catch (const LauncherFailed& error) {
    return Stop{StopReason::launcher_failed, {error.what(), "the launcher kept failing"}};
  }
}

void Executor::record_in(Journal& journal, const Strings& metrics) {
  journal_ = &journal;
  metrics_ = &metrics;
}

std::vector<TrialResult> Executor::probe(Profiler& profiler, std::vector<Trial> trials, Step step) {
  return probe_all(profiler, std::move(trials), {step});
}

TrialResult Executor::control(Profiler& profiler, const Message& name, Trial trial) {
  const Stage stage = trial.stage;
  TrialResult result = probe_all(profiler, {std::move(trial)}, {Step::control, name}).front();
  if (result.outcome.succeeded()) timeouts_.learn_from_control(stage, result.seconds);
  return result;
}

TrialResult Executor::probe_version(Profiler& profiler, const Target& version, Trial trial) {
  const std::string prefix =
      fmt::format("version/{}/", fingerprint(version.profiler_path + "\n" + version.profiler_version));
  return probe_all(profiler, {std::move(trial)}, {.step = Step::version, .key_prefix = prefix}).front();
}

TrialResult Executor::run(Profiler& profiler, const Trial& trial) const {
  TrialResult result;
  retry_launch([&] { result = profiler.run(trial); });
  // A child that could not write its files fails whatever its metrics are.
  if (!result.outcome.succeeded() && result.table.rows.empty()) runner_.require_usable_scratch();
  return result;
}

void Executor::distrust_recent_failures() {
  try {
    if (journal_ != nullptr) journal_->forget(std::exchange(recent_failures_, {}));
  } catch (const UserError& error) {
    throw Stopped({StopReason::file_error, private_text(error.what())});
  }
}

std::vector<TrialResult> Executor::probe_all(Profiler& profiler, std::vector<Trial> trials,
                                             const Purpose& purpose) {
  INVARIANT(!trials.empty());
  const std::size_t allowed =
      std::min(trials.size(), job_.max_probes.value_or(SIZE_MAX) - log_.probes.size());
  if (job_.on_progress && allowed > 0)
    job_.on_progress({log_.probes.size(), trials[0].stage, purpose.control, trials[0].items.size()});
  std::vector<Pending> batch;
  for (std::size_t i = 0; i < allowed; ++i) batch.push_back(prepare(std::move(trials[i]), purpose));

  std::optional<Stop> stop = execute_all(profiler, batch);
  if (!stop && allowed < trials.size()) stop = {StopReason::probe_budget};
  std::vector<TrialResult> results;
  for (Pending& pending : batch) {
    if (pending.result) log(pending, results.emplace_back(std::move(*pending.result)), purpose);
  }
  if (stop) throw Stopped(*stop);
  INVARIANT(results.size() == trials.size());
  return results;
}

Executor::Pending Executor::prepare(Trial trial, const Purpose& purpose) {
  if (trial.stage == Stage::program && !trial.window) trial.per_kernel = per_kernel_;
  if (trial.timeout <= 0) trial.timeout = timeouts_.limit_for(trial, traced_launches_);
  std::string key = purpose.key_prefix + key_of(trial);
  key += fmt::format("#{}", ++occurrences_[key]);
  std::optional<TrialResult> stored = journal_ == nullptr ? std::nullopt : journal_->take_result(key);
  if (stored && !holds_under(*stored, trial.timeout)) stored.reset();
  if (stored) ++log_.resumed;
  return {std::move(trial), std::move(key), std::move(stored)};
}

std::optional<Stop> Executor::execute_all(Profiler& profiler, std::vector<Pending>& batch) {
  if (batch.empty()) return std::nullopt;
  try {
    return stop_of([&] {
      run_side_by_side(batch.size(), width_of(job_, batch[0].trial.stage),
                       [&](std::size_t index, std::size_t slot) { execute(profiler, batch[index], slot); });
    });
  } catch (const UserError& error) {
    // Before any result there is nothing to lose, and the error is the whole answer.
    if (log_.probes.empty() && !batch[0].result) throw;
    return Stop{StopReason::file_error, {error.what(), "a file could not be used"}};
  } catch (const std::system_error& error) {
    return Stop{StopReason::file_error, {error.what(), "the system refused a request"}};
  }
}

void Executor::execute(Profiler& profiler, Pending& pending, std::size_t slot) {
  if (pending.result) return;
  const double left = job_.max_seconds.value_or(std::numeric_limits<double>::max()) - seconds_since(start_);
  if (left <= 0) throw Stopped({StopReason::time_budget});
  const double timeout = pending.trial.timeout;
  pending.trial.slot += slot;
  pending.trial.timeout = std::min(timeout, left);
  TrialResult result = run(profiler, pending.trial);
  if (result.outcome.shows({kTimedOut})) {
    // A probe that the budget cut short did not hang.
    if (left < timeout) throw Stopped({StopReason::time_budget});
    result.timeout = timeout;
  }
  result.table = {};
  if (pending.trial.items.size() > 1 && pending.trial.stage != Stage::typed) result.command.clear();
  // The result stands even if the journal cannot take it.
  const TrialResult& kept = pending.result.emplace(std::move(result));
  if (journal_ != nullptr) journal_->add(pending.key, kept);
}

void Executor::log(const Pending& pending, TrialResult& result, const Purpose& purpose) {
  const Trial& trial = pending.trial;
  const bool is_version = purpose.step == Step::version;
  if (!result.outcome.succeeded()) {
    recent_failures_.push_back(pending.key);
  } else if (!is_version) {
    if (!trial.items.empty()) recent_failures_.clear();
    timeouts_.learn_from_success(trial, result.seconds,
                                 job_.target.needs_gpu ? result.outcome.replay_passes : std::nullopt);
  }
  if (!purpose.control) result.outcome = within_pass_limit(result.outcome, job_.max_passes);

  const Strings none;
  const Strings& metrics = metrics_ == nullptr ? none : *metrics_;
  const Strings names = spellings_of(trial.items);
  ProbeRecord record{.stage = is_version ? Stage::version : trial.stage,
                     .control = purpose.control,
                     .set = MetricRanges(positions_of(names, metrics)),
                     .outcome = result.outcome,
                     .seconds = result.seconds,
                     .command = purpose.control ? result.command : Strings{}};
  record.outcome.suspects = {};
  if (record.set.size() < names.size())
    std::set_difference(names.begin(), names.end(), metrics.begin(), metrics.end(),
                        std::back_inserter(record.others));
  if (job_.on_probe) job_.on_probe(log_.probes.size(), purpose.step, record);
  log_.probes.push_back(std::move(record));
  if (is_version) return;
  for (const Message& note : result.notes) add_once(log_.notes, note);
  note_coverage(trial, result);
}

void Executor::note_coverage(const Trial& trial, const TrialResult& result) {
  const Census census = result.census.value_or(Census{});
  if (trial.stage == Stage::trace && census.launches > 0) traced_launches_ = census.launches;
  const bool profiled_program =
      (trial.stage == Stage::program || trial.stage == Stage::typed) && !trial.window;
  if (!profiled_program || !result.outcome.succeeded() || !traced_launches_) return;
  log_.coverage = {*traced_launches_, census.profiled};
  for (const auto& [reason, count] : census.left_out) add_once(log_.notes, describe_left_out(reason, count));
}

}  // namespace metric_bisect
