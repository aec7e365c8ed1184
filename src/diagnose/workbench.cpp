#include "diagnose/workbench.h"

#include <algorithm>

#include "base/installation.h"
#include "profilers/external.h"

namespace metric_bisect {
namespace {

// The lower, the better. A tie goes to the one that was tried first, which is closer to what the user typed.
auto cost_of(const Remedy& remedy) {
  return std::tuple(!remedy.verified, remedy.missing_metrics.size() + remedy.missing_kernels.size(),
                    remedy.losses.size());
}

bool loses_less(const Attempt& a, const Attempt& b) {
  return cost_of(a.recipe.remedy) < cost_of(b.recipe.remedy);
}

std::vector<Trial> trials_of(const Recipe& recipe, const Target& target) {
  std::vector<Trial> trials(std::max<std::size_t>(recipe.groups.size(), 1), recipe.trial);
  for (std::size_t i = 0; i < recipe.groups.size(); ++i) {
    trials[i].stage = Stage::program;
    trials[i].items = items_for(target, recipe.groups[i]);
  }
  return trials;
}

}  // namespace

Recipe Recipe::with(const Correction& correction) const {
  Recipe changed = *this;
  changed.trial.command = correction.command;
  changed.remedy.changes.push_back(correction.change);
  append(changed.remedy.losses, correction.losses);
  return changed;
}

bool is_refusal(const Target& target, const Outcome& outcome) {
  const auto& command_line = backend_of(target).command_line;
  return outcome.failed() && command_line && outcome.signature.rule == command_line->refusal_rule;
}

Attempt Workbench::attempt(Recipe recipe, const Message& name) const {
  return attempt(std::move(recipe), name, inquiry_.profiler, inquiry_.target);
}

Attempt Workbench::attempt(Recipe recipe, const Message& name, Profiler& profiler,
                           const Target& target) const {
  Attempt attempt{std::move(recipe)};
  Remedy& remedy = attempt.recipe.remedy;
  remedy.evidence.clear();
  const bool is_another = &profiler != &inquiry_.profiler;
  for (Trial& trial : trials_of(attempt.recipe, target)) {
    trial.is_whole = true;
    trial.keep_table = inquiry_.job.collects;
    attempt.runs.push_back(
        inquiry_.executor.control(profiler, name, std::move(trial), is_another ? &target : nullptr));
    remedy.evidence.push_back(inquiry_.executor.probes().size() - 1);
    if (!attempt.worked()) break;
  }
  remedy.commands = commands_for(attempt.recipe, profiler);
  remedy.verified = attempt.worked();
  remedy.outcome = attempt.worked() ? Outcome{} : attempt.outcome();
  remedy.refused = is_refusal(target, attempt.outcome());
  return attempt;
}

std::vector<Strings> Workbench::commands_for(const Recipe& recipe, const Profiler& profiler) const {
  std::vector<Trial> trials = trials_of(recipe, inquiry_.target);
  if (const ExternalProfiler* program = profiler.as_program()) {
    std::vector<Strings> commands;
    for (const Trial& trial : trials) {
      const TypedCommand command = program->recipe_for(trial);
      commands.push_back(
          (trials.size() == 1 ? command : program->with_numbered_files(command, commands.size() + 1))
              .words());
    }
    return commands;
  }
  // Our own `collect` makes its groups by itself.
  for (std::size_t i = 1; i < trials.size(); ++i)
    trials[0].items.insert(trials[0].items.end(), trials[i].items.begin(), trials[i].items.end());
  Strings command = profiler.command_for(trials[0]);
  if (command.empty()) return {};
  const Strings& invocation = inquiry_.job.invocation;
  if (find_program(command[0]).empty() && !invocation.empty()) command[0] = invocation[0];
  return {command};
}

void Workbench::offer(Recipe recipe) {
  recipe.remedy.commands = commands_for(recipe, inquiry_.profiler);
  if (!recipe.remedy.commands.empty()) worked_.push_back({std::move(recipe)});
}

void Workbench::record(Attempt attempt) {
  if (attempt.worked()) {
    worked_.push_back(std::move(attempt));
  } else {
    failed_.push_back(std::move(attempt.recipe.remedy));
  }
}

bool Workbench::has_remedy_without_loss(const Remedy& unavoidable) const {
  Remedy best_possible = unavoidable;
  best_possible.verified = true;
  return std::any_of(worked_.begin(), worked_.end(), [&](const Attempt& attempt) {
    return cost_of(attempt.recipe.remedy) <= cost_of(best_possible);
  });
}

std::optional<TypedCommand> Workbench::best_command() const {
  const ExternalProfiler* program = inquiry_.profiler.as_program();
  const auto best = std::min_element(worked_.begin(), worked_.end(), loses_less);
  if (program == nullptr || best == worked_.end() || !best->recipe.trial.command) return std::nullopt;
  return program->recipe_for(trials_of(best->recipe, inquiry_.target).front());
}

void Workbench::finish(Answer& answer) {
  std::stable_sort(worked_.begin(), worked_.end(), loses_less);
  if (!worked_.empty() && inquiry_.job.collects) answer.data = std::move(worked_.front().runs);
  for (Attempt& attempt : worked_) answer.remedies.push_back(std::move(attempt.recipe.remedy));
  answer.failed_remedies = std::move(failed_);
}

}  // namespace metric_bisect
