// A program that is slow, or never ends, looks like a hang, since ncu prints nothing until it does.
#include <algorithm>
#include <cstdint>

#include "diagnose/case.h"
#include "diagnose/findings.h"

namespace metric_bisect {
namespace {

constexpr std::uint64_t kLaunchesOfEndlessProgram = 100;
// Running the command again is worth it only if it then gets much more time.
constexpr double kPatienceWorthARetry = 1.5;

Lead with_more_time(Case& state, const Attempt& hung) {
  const double allowed = hung.last_run.timeout;
  const double patience = state.inquiry.executor.patience_for({hung.recipe});
  const bool was_only_a_first_look = allowed < kUntimedSeconds && !state.inquiry.job.timeout;
  Lead lead{.is_past_it = [](const Attempt& /*after*/) { return true; }};
  if (was_only_a_first_look && (patience == 0 || patience > kPatienceWorthARetry * allowed))
    lead.add({{.recipe = hung.recipe, .name = say("your command, with more time")}});
  return lead;
}

Lead blame_missing_end(Case& state, const Message& no_end) {
  Finding finding =
      finding_for(state.inquiry, failure(Category::timeout, {kTimedOut}, "the program did not end"));
  finding.cause = {no_end, say("It may be waiting for a client or for a file.")};
  finding.fixes = {
      say("Give a command that makes the program do some work and then end, or add --timeout SECONDS if it "
          "is only slow.")};
  state.casebook.add(std::move(finding));
  return {.is_final = true};
}

}  // namespace

Lead investigate_ending(Case& state, const Attempt& attempt) {
  const bool has_hung = attempt.failed() && attempt.result().shows({kTimedOut});
  if (state.inquiry.target.program.empty() || (attempt.outcome && !has_hung) || !state.is_first("ending"))
    return {};
  const Survey& survey = state.survey();
  if (!survey.alone.succeeded()) return {};
  if (!survey.no_end) return has_hung ? with_more_time(state, attempt) : Lead{};

  const Selection counts =
      attempt.recipe.command ? state.typed()->counts_of(*attempt.recipe.command) : Selection{};
  if (counts.kill || state.inquiry.target.selection.kill) return {};
  if (survey.launches == 0 || !state.inquiry.profiler.abilities().has_windows)
    return blame_missing_end(state, *survey.no_end);
  Edit edit{attempt.recipe, {say("End the program once the launches are profiled.")}};
  edit.recipe.window =
      LaunchWindow{0, counts.launch_count.value_or(std::min(survey.launches, kLaunchesOfEndlessProgram))};
  edit.recipe.kill = true;
  if (!has_hung) {
    // No recipe has run yet, so the search of the metrics starts from this one.
    state.casebook.note(*survey.no_end);
    return {.start_from = attempt.with(edit)};
  }
  Finding& finding = edit.proves.emplace_back(finding_for(state.inquiry, attempt.result()));
  finding.cause = {*survey.no_end, say("The profiler gives its results only when the program ends.")};
  Lead lead;
  lead.add({edit});
  return lead;
}

}  // namespace metric_bisect
