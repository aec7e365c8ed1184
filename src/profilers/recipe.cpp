#include "profilers/recipe.h"

#include <fmt/format.h>

#include "model/kernel_name.h"

namespace metric_bisect {

Selection selection_for(const Target& target, const Recipe& recipe) {
  Selection selection = target.selection;
  if (recipe.per_kernel) selection.per_kernel = recipe.per_kernel;
  if (recipe.window) {
    selection.launch_skip += recipe.window->skip;
    selection.launch_count = recipe.window->count;
    selection.kill = selection.kill || recipe.kill;
  }
  if (recipe.recount) {
    selection.launch_skip = recipe.recount->skip;
    selection.launch_count = recipe.recount->count;
  }
  if (!recipe.only_kernels.empty()) selection.kernel = whole_name_pattern(recipe.only_kernels);
  if (!recipe.skipped_kernels.empty()) {
    if (!selection.skip_kernel.empty()) selection.skip_kernel += '|';
    selection.skip_kernel += whole_name_pattern(recipe.skipped_kernels);
  }
  return selection;
}

std::string key_of(const Recipe& recipe) {
  Strings parts;
  const auto add = [&](const char* name, bool is_used, const std::string& value = "") {
    if (is_used) parts.push_back(fmt::format("{} {}", name, value));
  };
  for (const Strings& group : recipe.groups) add("group", true, fingerprint_of(group));
  const ProfilerChoice other = recipe.profiler.value_or(ProfilerChoice{});
  add("profiler", recipe.profiler.has_value(),
      fmt::format("{} {} {}", static_cast<int>(other.kind), other.path,
                  shell_join(selection_words(other.selection))));
  add("command", recipe.command.has_value(), shell_join(recipe.command.value_or(TypedCommand{}).words()));
  add("environment", !recipe.environment.empty(), shell_join(recipe.environment));
  const LaunchWindow window = recipe.window.value_or(LaunchWindow{});
  // A trace's window only bounds a program that does not end.
  add("window", recipe.window && recipe.stage != Stage::trace,
      fmt::format("{} {} {}", window.skip, window.count, recipe.kill));
  add("first", recipe.first_launch_only);
  add("only", !recipe.only_kernels.empty(), shell_join(recipe.only_kernels));
  add("without", !recipe.skipped_kernels.empty(), shell_join(recipe.skipped_kernels));
  const LaunchCounting recount = recipe.recount.value_or(LaunchCounting{});
  add("recount", recipe.recount.has_value(), fmt::format("{} {}", recount.skip, recount.count.value_or(-1)));
  add("sample", recipe.per_kernel.has_value(), std::to_string(recipe.per_kernel.value_or(0)));
  add("replay", recipe.replay.has_value(),
      std::string(kReplayNames.of(recipe.replay.value_or(Replay::automatic))));
  add("pass", recipe.pass.has_value(), std::to_string(recipe.pass.value_or(0)));
  add("input", recipe.offers_input);
  const std::string key =
      fmt::format("{}/{}", kStageNames.of(recipe.stage), fingerprint_of(spellings_of(recipe.items)));
  return parts.empty() ? key : key + "/" + fingerprint_of(parts);
}

}  // namespace metric_bisect
