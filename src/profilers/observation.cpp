#include "profilers/observation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/invariant.h"
#include "base/limits.h"
#include "process/interrupt.h"
#include "process/stopwatch.h"
#include "profilers/cupti/devices.h"
#include "profilers/run_check.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

std::string last_line(const std::string& text) {
  const Strings lines = split(text, "\r\n");
  return lines.empty() ? "" : clip(printable(lines.back()), 300);
}

}  // namespace

Observation observe(const Tools& tools, const Command& command, const Probe& probe, Watch watch) {
  Observation observation;
  INVARIANT(tools.target != nullptr || !runs_the_program(probe.recipe.stage));
  if (tools.target != nullptr)
    observation.objection = objection_to(command, probe.recipe, *tools.target, tools.rules);
  if (observation.objection) return observation;

  Classifier classifier(tools.rules);
  watch.on_lines = [&, also = std::move(watch.on_lines)](std::string_view lines) {
    classifier.feed(lines);
    if (also) also(lines);
  };
  if (probe.settings.on_output) {
    watch.on_stream = [&, also = std::move(watch.on_stream)](Stream stream, std::string_view bytes) {
      probe.settings.on_output(stream, bytes);
      if (also) also(stream, bytes);
    };
  }
  if (!watch.should_stop && probe.settings.on_launches) {
    watch.should_stop = [&] {
      probe.settings.on_launches(0);
      return false;
    };
  }
  std::optional<Stopwatch> stopwatch;
  if (probe.settings.enough_seconds > 0) {
    // The watch is first asked when the command starts, which is after any queue.
    watch.should_stop = [&] {
      return (stopwatch ? *stopwatch : stopwatch.emplace()).read() >= probe.settings.enough_seconds;
    };
  }
  watch.patience = probe.settings.patience;
  // A profiler that hangs keeps a processor busy, and a program that waits does not.
  watch.work_is_progress = probe.recipe.stage == Stage::alone || probe.recipe.stage == Stage::trace;
  throw_if_interrupted();
  try {
    observation.finished = tools.runner.run(command, probe.settings.timeout, watch);
  } catch (const Interrupted&) {
    if (!probe.settings.keep_table) throw;
    observation.interrupted = true;
  }
  observation.matches = classifier.finish();
  return observation;
}

Command program_command(const Target& target, const Probe& probe) {
  return {in_environment(probe.recipe.environment, unprofiled_command(target)),
          pin_device(target, probe.settings.slot), target.input_path};
}

Outcome failure_of(const Observation& observation) {
  const Ending ending = observation.finished.ending;
  if (ending.kind == Ending::Kind::stalled) {
    return failure(
        Category::timeout, {kTimedOut},
        fmt::format("it made no progress, and was ended after {:.3g} s", observation.finished.seconds));
  }
  if (ending.kind == Ending::Kind::timed_out) {
    return failure(Category::timeout, {kTimedOut},
                   fmt::format("no end after {:.3g} s", observation.finished.seconds));
  }
  const Match* best = observation.matches.empty() ? nullptr : observation.matches.data();
  const bool signalled = ending.kind == Ending::Kind::signalled;
  // A line that only looks like an error, or only warns, says less than a status or a signal does.
  const bool vague = best == nullptr || (only_looks_wrong(best->rank) && best->code.empty()) ||
                     (signalled && best->rank >= Rank::warning);
  if (!vague) return outcome_of(*best);
  const std::string code = std::to_string(ending.code);
  if (signalled)
    return failure(Category::crash, {"signal", code},
                   fmt::format("killed by signal {} ({})", code, strsignal(ending.code)));
  const std::string line = best == nullptr ? last_line(observation.finished.tail) : best->text;
  return failure(Category::unknown, {"exit-status", code}, line.empty() ? "exit status " + code : line);
}

Outcome failure_of_text(const RuleBase& rules, const std::string& text) {
  const auto matches = classify(rules, text);
  return matches.empty() ? failure(Category::unknown, {"unrecognised"}, last_line(text))
                         : outcome_of(matches.front());
}

std::optional<Outcome> fault_in(const std::vector<Match>& matches) {
  for (const Match& match : matches) {
    // An error of CUDA's that the program has dealt with is its own affair.
    const bool is_about_profiling = concerns_machine(match.category) && !is_rule_of(match.rule->id, "cuda");
    if (match.rank < Rank::exit && !match.rule->only_warns &&
        (is_about_profiling || match.category == Category::internal))
      return outcome_of(match);
  }
  // A framework's profiler may say no more than that it has failed.
  const auto is_of_framework = [](const Match& match) { return failed_framework_in({match}) != nullptr; };
  const auto found = std::find_if(matches.begin(), matches.end(), is_of_framework);
  return found == matches.end() ? std::nullopt : std::optional(outcome_of(*found));
}

const Backend* failed_framework_in(const std::vector<Match>& matches) {
  for (const Match& match : matches) {
    const bool is_sure =
        !match.rule->only_warns && !only_looks_wrong(match.rank) && match.category != Category::application;
    if (const Backend* framework = is_sure ? framework_that_printed(match.text) : nullptr) return framework;
  }
  return nullptr;
}

ProbeResult result_of(const Observation& observation, const Command& command) {
  if (observation.interrupted) return {.outcome = {.status = Status::cannot_tell}};
  if (observation.objection)
    return {.outcome = {.status = Status::cannot_tell}, .program_runs = 0, .notes = {*observation.objection}};
  const Backend* framework = failed_framework_in(observation.matches);
  return {.outcome = observation.finished.ending.succeeded() ? Outcome{} : failure_of(observation),
          .seconds = observation.finished.seconds,
          .program_ended_well = observation.finished.ending.kind == Ending::Kind::exited &&
                                observation.finished.ending.succeeded(),
          .fault_in_output = fault_in(observation.matches),
          .failed_framework = framework == nullptr ? "" : std::string(framework->name),
          .command = command.words,
          .notes = observation.finished.workers_were_ended ? Messages{note_on_ended_workers()} : Messages{}};
}

Message note_on_ended_workers() {
  return say(
      "The program left processes running that were idle or out of time, and they were ended. Whatever they "
      "had still to do is missing.");
}

Outcome check_values(const Table& table, const Strings& metrics) {
  if (table.rows.empty())
    return failure(Category::no_kernels, {"nothing-profiled"}, "no kernel was profiled");
  std::set<std::string> filled;
  for (const Column& column : table.columns) filled.insert(column.name);
  for (const auto& name : table.empty_columns()) filled.erase(name);
  Strings missing;
  for (const auto& metric : metrics) {
    // ncu answers a name that has no suffix with several that have.
    const auto longer = filled.lower_bound(metric + ".");
    const bool expanded =
        longer != filled.end() && longer->starts_with(metric + ".") && !contains(metric, ".");
    if (!filled.contains(metric) && !expanded) missing.push_back(metric);
  }
  if (missing.empty()) return {};
  Outcome outcome = failure(Category::bad_metric, {kNoValue},
                            "the run ended cleanly, with no value for " + abbreviate(missing, 2));
  outcome.suspects = missing;
  return outcome;
}

std::string query(const Tools& tools, const Command& command) {
  Observation observation;
  std::string output;
  const auto keep = [&](std::string_view lines) {
    output += lines.substr(0, limits::kListBytes - output.size());
  };
  retry_launch([&] {
    output.clear();
    observation = observe(tools, command, {.settings = {.timeout = tools.query_timeout}}, {.on_lines = keep});
  });
  if (!observation.finished.ending.succeeded()) throw Blocked(failure_of(observation));
  return output;
}

}  // namespace metric_bisect
