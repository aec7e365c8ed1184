// Failures that are not what they seem. A program that is slow, or never ends, looks like a hang, since ncu
// prints nothing until the program ends. And a failure may not come a second time.
#include <algorithm>

#include "diagnose/findings.h"
#include "diagnose/investigators/investigators.h"

namespace metric_bisect {
namespace {

constexpr std::uint64_t kLaunchesOfEndlessProgram = 100;
// Running the command again is worth it only if it then gets much more time.
constexpr double kPatienceWorthARetry = 1.5;

Lead with_more_time(const Case& known, const Attempt& hung) {
  const double allowed = hung.last_run().timeout;
  const double patience = known.inquiry().executor.patience_for({hung.recipe});
  const bool was_only_a_first_look = allowed < kUntimedSeconds && !known.inquiry().job.timeout;
  if (!was_only_a_first_look || (patience != 0 && patience <= kPatienceWorthARetry * allowed)) return {};
  return {
      .edits = {{.recipe = hung.recipe, .basis = Basis::proof, .name = say("your command, with more time")}}};
}

Lead blame_missing_end(const Case& known, const Message& no_end) {
  Finding finding = finding_for(
      known.inquiry(), failure(Category::timeout, {kTimedOut, kProgramHasNoEnd}, "the program did not end"));
  finding.cause = {no_end, say("It may be waiting for a client or for a file.")};
  finding.fixes = {
      say("Give a command that makes the program do some work and then end, or add --timeout SECONDS if it "
          "is only slow.")};
  return {{.findings = {finding}}};
}

}  // namespace

Lead investigate_ending(const Case& known, const Attempt& attempt) {
  const Inquiry& inquiry = known.inquiry();
  const bool has_hung = attempt.result().shows({kTimedOut});
  if (inquiry.target.program.empty() || (attempt.has_run() && !has_hung) || attempt.recipe.kill) return {};
  const Baseline& baseline = known.baseline(attempt.recipe);
  if (!baseline.alone.succeeded()) return {};
  if (!baseline.no_end) return has_hung ? with_more_time(known, attempt) : Lead{};

  const Selection counts =
      attempt.recipe.command ? known.typed()->counts_of(*attempt.recipe.command) : Selection{};
  if (counts.kill || inquiry.target.selection.kill) return {};
  if (baseline.launches == 0 || !inquiry.profiler.abilities().has_windows)
    return blame_missing_end(known, *baseline.no_end);

  Edit edit{attempt.recipe, {say("End the program once the launches are profiled.")}};
  edit.recipe.window =
      LaunchWindow{0, counts.launch_count.value_or(std::min(baseline.launches, kLaunchesOfEndlessProgram))};
  edit.recipe.kill = true;
  if (has_hung) {
    Finding& finding = edit.proves.emplace_back(finding_for(inquiry, attempt.result()));
    finding.signature.code = kProgramHasNoEnd;
    finding.cause = {*baseline.no_end, say("The profiler gives its results only when the program ends.")};
  } else {
    // No recipe has run yet, so the search of the metrics starts from this one.
    edit.notes = {*baseline.no_end};
    edit.basis = Basis::proof;
    edit.is_tested = false;
  }
  return {.edits = {edit}};
}

// Another profiler may have held the counters for a moment, or the program may fail now and then. So a
// failure that does not explain itself is shown again before anything is blamed for it.
Lead repeat_failure(const Case& known, const Attempt& attempt) {
  if (!attempt.failed() || attempt.recipe.stage != Stage::typed || attempt.last_run().program_runs == 0)
    return {};
  const Outcome& failure = attempt.result();
  const bool may_pass = failure.category == Category::busy || failure.category == Category::application ||
                        (!names_a_cause(failure.category) && failure.category != Category::timeout);
  if (!may_pass || !known.baseline(attempt.recipe).alone.succeeded()) return {};
  const Message note =
      say("The command failed once, and did not fail that way when it was run again, so no option is to "
          "blame. It had said: {}",
          private_text(failure.message));
  return {.edits = {{.recipe = attempt.recipe, .notes = {note}, .name = say("the same command again")}}};
}

}  // namespace metric_bisect
