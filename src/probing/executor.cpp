#include "probing/executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <system_error>

#include "base/error.h"
#include "model/kernel_name.h"
#include "process/interrupt.h"
#include "process/parallel.h"
#include "tables/trace.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostItemsInLoggedCommand = 5000;

constexpr double kLeastQuerySeconds = 10;
constexpr double kUsualQuerySeconds = 120;

// What a run that hangs is given.
double time_allowed(const Probe& probe) {
  return probe.settings.patience > 0 ? std::min(probe.settings.patience, probe.settings.timeout)
                                     : probe.settings.timeout;
}

// A stored timeout says nothing about a run that is given longer, and a journal has no values of a probe.
bool holds_for(const ProbeResult& stored, const Probe& probe) {
  if (stored.outcome.succeeded()) return !probe.settings.keep_table && !probe.settings.keep_files;
  const double allowed = stored.timeout > 0 ? stored.timeout : stored.seconds;
  return !stored.outcome.shows({kTimedOut}) || time_allowed(probe) <= allowed;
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

Tools tools_for(const Job& job, const RuleBase& rules, Runner& runner) {
  return {rules,
          runner,
          std::max(job.timeout.value_or(kUsualQuerySeconds), kLeastQuerySeconds),
          users_command(job.target),
          {},
          job.wants_timeline};
}

void Executor::add_items(const Strings& spellings) {
  const Strings before = log_.metrics;
  Strings& all = log_.metrics;
  append(all, spellings);
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  for (ProbeRecord& probe : log_.probes)
    probe.set = MetricRanges(positions_of(names_of(probe.set.expand(), before), all));
}

double Executor::patience_for(const Probe& probe) const {
  // A command of the user's measures what the list holds.
  const bool has_own_items = probe.recipe.stage == Stage::typed;
  return timeouts_.patience_for(probe,
                                has_own_items ? items_for(job_.target, log_.metrics) : probe.recipe.items);
}

std::vector<ProbeResult> Executor::run_all(Profiler& profiler, std::vector<Probe> probes, Step step) {
  return probe_all(profiler, std::move(probes), {step});
}

ProbeResult Executor::control(Profiler& profiler, const Message& name, Probe probe, Step step) {
  const Recipe& recipe = probe.recipe;
  const Stage stage = recipe.stage;
  const bool is_typical =
      !recipe.profiler && !recipe.first_launch_only && !recipe.offers_input && !probe.settings.hides_command;
  const Purpose purpose{step, name};
  ProbeResult result = std::move(probe_all(profiler, {std::move(probe)}, purpose).front());
  if (result.outcome.succeeded() && is_typical) timeouts_.learn_from_control(stage, result.seconds);
  if (stage == Stage::trace) timeouts_.learn_from_trace(result);
  return result;
}

ProbeResult Executor::probe_version(Profiler& profiler, Probe probe) {
  return probe_all(profiler, {std::move(probe)}, {Step::version}).front();
}

ProbeResult Executor::run(Profiler& profiler, const Probe& probe) const {
  ProbeResult result;
  retry_launch([&] { result = profiler.run(probe); });
  // A child that could not write its files fails whatever its metrics are.
  if (!result.outcome.succeeded() && result.table.rows.empty() &&
      (!result.trace || result.trace->totals().rows == 0))
    runner_.require_usable_scratch();
  return result;
}

void Executor::distrust_recent_failures() {
  try {
    if (journal_ != nullptr) journal_->forget(std::exchange(recent_failures_, {}));
  } catch (const UserError& error) {
    throw Stopped({StopReason::file_error, private_text(error.what())});
  }
}

std::vector<ProbeResult> Executor::probe_all(Profiler& profiler, std::vector<Probe> probes,
                                             const Purpose& purpose) {
  INVARIANT(!probes.empty());
  const std::size_t allowed =
      std::min(probes.size(), job_.max_probes.value_or(SIZE_MAX) - log_.probes.size());
  if (job_.on_progress && allowed > 0)
    job_.on_progress(
        {log_.probes.size(), probes[0].recipe.stage, purpose.control, probes[0].recipe.items.size()});
  std::vector<Pending> batch;
  for (std::size_t i = 0; i < allowed; ++i) batch.push_back(prepare(std::move(probes[i])));

  std::optional<Stop> stop = execute_all(profiler, batch);
  if (!stop && allowed < probes.size()) stop = {StopReason::probe_budget};
  std::vector<ProbeResult> results;
  for (Pending& pending : batch) {
    if (pending.result) log(pending, results.emplace_back(std::move(*pending.result)), purpose);
  }
  if (stop) throw Stopped(*stop);
  INVARIANT(results.size() == probes.size());
  return results;
}

Executor::Pending Executor::prepare(Probe probe) {
  if (probe.settings.timeout <= 0) {
    probe.settings.patience = patience_for(probe);
    probe.settings.timeout = timeouts_.limit_for(probe, traced_launches_);
  }
  std::string key = job_.key_in_journal + key_of(probe.recipe);
  key += fmt::format("#{}", ++occurrences_[key]);
  std::optional<ProbeResult> stored = journal_ == nullptr ? std::nullopt : journal_->take_result(key);
  if (stored && !holds_for(*stored, probe)) stored.reset();
  if (stored) {
    ++log_.resumed;
    stored->program_runs = 0;
  }
  return {std::move(probe), std::move(key), std::move(stored)};
}

std::optional<Stop> Executor::execute_all(Profiler& profiler, std::vector<Pending>& batch) {
  if (batch.empty()) return std::nullopt;
  try {
    return stop_of([&] {
      run_side_by_side(batch.size(), width_of(job_, batch[0].probe.recipe.stage),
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
  const double timeout = pending.probe.settings.timeout;
  pending.probe.settings.slot += slot;
  pending.probe.settings.timeout = std::min(timeout, left);
  ProbeResult result = run(profiler, pending.probe);
  if (result.outcome.shows({kTimedOut})) {
    // A probe that the budget cut short did not hang.
    if (left < timeout && result.seconds >= left) throw Stopped({StopReason::time_budget});
    result.timeout = time_allowed(pending.probe);
  }
  // A run that keeps its table returns when it is interrupted, with no outcome.
  if (pending.probe.settings.keep_table) throw_if_interrupted();
  Table table = std::exchange(result.table, {});
  if (pending.probe.settings.hides_command || pending.probe.recipe.items.size() > kMostItemsInLoggedCommand ||
      (pending.probe.recipe.items.size() > 1 && !pending.probe.settings.is_whole))
    result.command.clear();
  // The result stands even if the journal cannot take it.
  ProbeResult& kept = pending.result.emplace(std::move(result));
  if (journal_ != nullptr) journal_->add(pending.key, kept);
  if (pending.probe.settings.keep_table) kept.table = std::move(table);
}

void Executor::log(const Pending& pending, ProbeResult& result, const Purpose& purpose) {
  const Probe& probe = pending.probe;
  const bool is_version = purpose.step == Step::version;
  if (!result.outcome.succeeded()) {
    recent_failures_.push_back(pending.key);
    if (!result.last_kernel.empty()) last_kernel_to_fail_ = result.last_kernel;
  } else if (!is_version) {
    if (!probe.recipe.items.empty()) recent_failures_.clear();
    timeouts_.learn_from_success(probe, result.seconds,
                                 job_.target.needs_gpu ? result.outcome.replay_passes : std::nullopt);
  }
  if (!purpose.control) result.outcome = within_pass_limit(result.outcome, job_.max_passes);

  const Strings& metrics = log_.metrics;
  const bool measures_the_list = probe.recipe.stage == Stage::typed && probe.settings.is_whole &&
                                 job_.metrics.items.empty() && log_.probes.empty();
  const Strings names = measures_the_list ? metrics : spellings_of(probe.recipe.items);
  result.probe = log_.probes.size();
  ProbeRecord record{.stage = is_version ? Stage::version : probe.recipe.stage,
                     .control = purpose.control,
                     .set = MetricRanges(positions_of(names, metrics)),
                     .outcome = result.outcome,
                     .seconds = result.seconds,
                     .command = purpose.control ? result.command : Strings{},
                     .is_repeat = purpose.control && purpose.step == Step::confirmation,
                     .program_runs = job_.target.program.empty() || !runs_the_program(probe.recipe.stage)
                                         ? 0
                                         : result.program_runs};
  record.outcome.suspects = {};
  if (record.set.size() < names.size())
    std::set_difference(names.begin(), names.end(), metrics.begin(), metrics.end(),
                        std::back_inserter(record.others));
  if (job_.on_probe) job_.on_probe(log_.probes.size(), purpose.step, record);
  log_.probes.push_back(std::move(record));
  if (is_version) return;
  if (!result.failed_framework.empty()) log_.failed_framework = result.failed_framework;
  for (const Message& note : result.notes) add_once(log_.notes, note);
  note_coverage(probe, result);
}

void Executor::note_coverage(const Probe& probe, const ProbeResult& result) {
  const LaunchCounts launch_counts = result.launch_counts.value_or(LaunchCounts{});
  // A graph that loops is one launch to the program, and many kernels to the trace.
  const std::uint64_t traced = std::max(launch_counts.launches, launches_of(result.kernels));
  if (probe.recipe.stage == Stage::trace && traced > 0) traced_launches_ = traced;
  const bool profiled_program =
      (probe.recipe.stage == Stage::program || probe.recipe.stage == Stage::typed) && !probe.recipe.window &&
      !probe.recipe.first_launch_only && probe.recipe.only_kernels.empty();
  if (profiled_program && result.outcome.succeeded() && result.launch_counts)
    profiled_launches_ = launch_counts.profiled;
  // A trace that was cut short does not say how many launches there are.
  if (probe.recipe.stage == Stage::trace)
    is_trace_whole_ =
        !probe.recipe.window || launch_counts.chosen < static_cast<std::uint64_t>(probe.recipe.window->count);
  if (traced_launches_ && profiled_launches_ && is_trace_whole_)
    log_.coverage = {*traced_launches_, *profiled_launches_};
  if (!profiled_program || !result.outcome.succeeded() || !traced_launches_) return;
  for (const auto& [reason, count] : launch_counts.left_out)
    add_once(log_.notes, describe_left_out(reason, count));
}

}  // namespace metric_bisect
