#include "diagnose/first_attempt.h"

#include <optional>
#include <utility>

#include "profilers/external.h"

namespace metric_bisect {
namespace {

// The wrong word may be a program that never ends, such as `yes`.
constexpr double kSecondsForWrongProgram = 5;

Finding finding_for_slip(const Slip& slip, const std::optional<ProbeResult>& as_typed,
                         const Strings& command) {
  Finding finding{.category = Category::setup,
                  .signature = {kSlipInCommand},
                  .message = "the command does not say what was meant",
                  .cause = {slip.cause},
                  .fixes = {slip.change},
                  .detail = BadOptions{{slip.typed}},
                  .reproducer = command};
  if (!as_typed) return finding;
  finding.evidence = {as_typed->probe};
  if (as_typed->outcome.failed() && as_typed->outcome.category != Category::timeout)
    finding.message = as_typed->outcome.message;
  return finding;
}

}  // namespace

Attempt first_attempt(Case& state, Attempt start) {
  const ExternalProfiler& profiler = *state.typed();
  start.recipe.stage = Stage::typed;
  std::optional<ProbeResult> as_typed;
  if (const std::optional<TypedCommand>& command = profiler.with_slips()) {
    Recipe recipe = start.recipe;
    recipe.command = command;
    // Where the program is the right one, the profiler's refusal shows without it.
    if (command->program == profiler.typed().program) recipe.stage = Stage::command_line;
    const bool may_queue = runs_elsewhere(state.inquiry.target);
    as_typed = state.inquiry.control(say("your command"), recipe,
                                     {.timeout = may_queue ? 0 : kSecondsForWrongProgram});
  }
  for (const Slip& slip : profiler.slips()) {
    state.casebook.add(finding_for_slip(slip, as_typed, state.inquiry.target.typed_command));
    start.changes.push_back(slip.change);
  }
  start.recipe.command = profiler.typed();
  const Message name = start.changes.empty() ? say("your command") : Edit{}.name;
  Attempt attempt = state.test(std::move(start), name);
  state.casebook.add(attempt, true);
  return attempt;
}

}  // namespace metric_bisect
