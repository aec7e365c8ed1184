#include "profilers/ncu/options.h"

#include <re2/re2.h>

#include <algorithm>

#include "model/kernel_name.h"
#include "model/name_pattern.h"
#include "profilers/ncu/filters.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kLongestMetricsOption = 100'000;
// ncu takes a count of 0 for no limit, so an empty window starts past every launch.
constexpr std::int64_t kPastEveryLaunch = 1'000'000'000;

std::string without_matches_of(const std::string& unwanted, const std::string& wanted) {
  return "^(?!.*(?:" + unwanted + "))" + (wanted.empty() ? "" : ".*(?:" + wanted + ")");
}

// ncu spells a template's constants as in tiled<(int)128, (bool)1>, and the C++ runtime as in tiled<128,
// true>.
std::string with_casts(std::string pattern) {
  RE2::GlobalReplace(&pattern, R"((<|, )(-?\d))", R"(\1(?:\\([^()]*\\))?\2)");
  RE2::GlobalReplace(&pattern, R"((<|, )true\b)", R"(\1(?:true|\\(bool\\)1))");
  RE2::GlobalReplace(&pattern, R"((<|, )false\b)", R"(\1(?:false|\\(bool\\)0))");
  return pattern;
}

TypedCommand with_ranges(TypedCommand command, const Strings& ranges) {
  if (ranges.empty()) return command;
  command = command.with_flag("nvtx").without({"nvtx-include"});
  for (const auto& range : ranges) {
    command = command.with_added(make_option("nvtx-include", range));
    // A plain name is a range of either kind to us, and only a start/end range to ncu.
    if (range.find_first_of("/[],") == std::string::npos)
      command = command.with_added(make_option("nvtx-include", range + "/"));
  }
  return command;
}

}  // namespace

std::vector<TypedOption> ncu_options_for(const Items& items) {
  std::vector<TypedOption> options;
  for (const auto& set : names_of_kind(items, ItemKind::set)) options.push_back(make_option("set", set));
  for (const auto& section : names_of_kind(items, ItemKind::section))
    options.push_back(make_option("section", section));
  std::string list;
  for (const Item& item : items) {
    if (item.kind == ItemKind::set || item.kind == ItemKind::section) continue;
    const std::string spelling = spelling_of(item);
    if (!list.empty() && list.size() + spelling.size() >= kLongestMetricsOption)
      options.push_back(make_option("metrics", std::exchange(list, {})));
    list += (list.empty() ? "" : ",") + spelling;
  }
  if (!list.empty()) options.push_back(make_option("metrics", list));
  return options;
}

bool NcuOptions::accepts(const std::string& name) const {
  if (grammar_.is_complete) return grammar_.lists(name);
  return version_ == Version{} || version_ >= grammar_.option(name).since;
}

bool NcuOptions::follows_children(const TypedCommand& command) const {
  if (command.has("target-processes")) return command.value_of("target-processes") == "all";
  return version_ >= Version{2023, 3};
}

bool NcuOptions::counts_each_kernel(const TypedCommand& command, const Selection& selection) const {
  const bool counts_already = selection.has_counts() || command.has("launch-skip") ||
                              command.has("launch-count") || command.has("filter-mode");
  const bool refuses_it =
      command.value_of("communicator") == "shmem" || command.value_of("replay-mode").ends_with("range");
  return !counts_already && !refuses_it && accepts("filter-mode");
}

TypedCommand NcuOptions::options_for(TypedCommand command, const Target& target, const Recipe& recipe) const {
  if (recipe.stage == Stage::builtin) {
    std::erase_if(command.options,
                  [](const TypedOption& option) { return !option.name.starts_with("section-folder"); });
  } else {
    if (target.typed_command.empty()) command = command.with("target-processes", "all");
    // ncu heeds cudaProfilerStop even where it profiles from the start.
    if (target.typed_command.empty() && target.selection.profile_from_start && grammar_.is_complete &&
        accepts("disable-profiler-start-stop"))
      command = command.with_flag("disable-profiler-start-stop");
    if (recipe.replay && recipe.replay != Replay::automatic)
      command = with_replay_mode(command, *recipe.replay);
    command = with_ranges(with_kernel_filter(command, target, recipe), target.selection.nvtx_include);
    // As our own collector does, it is to take the launches of helper threads too.
    if (!target.selection.nvtx_include.empty() && accepts("nvtx-push-pop-scope"))
      command = command.with("nvtx-push-pop-scope", "process");
    if (!target.selection.profile_from_start) command = command.with("profile-from-start", "off");
    command = with_launch_counts(command, target, recipe);
  }
  if (recipe.stage == Stage::typed || recipe.stage == Stage::command_line) return command;
  command = command.without(grammar_.named(Role::measures));
  for (TypedOption& option : ncu_options_for(recipe.items)) command.options.push_back(std::move(option));
  return command;
}

TypedCommand NcuOptions::with_kernel_filter(const TypedCommand& command, const Target& target,
                                            const Recipe& recipe) const {
  if (!target.selection.kernel.empty() || !target.selection.skip_kernel.empty()) {
    const Selection selection = selection_for(target, recipe);
    return with_kernel_pattern(command, "demangled",
                               with_casts(selection.skip_kernel.empty()
                                              ? selection.kernel
                                              : without_matches_of(selection.skip_kernel, selection.kernel)));
  }
  if (!recipe.only_kernels.empty())
    return with_kernel_pattern(command, "", "^(" + any_of_pattern(recipe.only_kernels) + ")$");
  if (recipe.skipped_kernels.empty()) return command;

  const std::string base = command.value_of("kernel-name-base");
  const std::string wanted = as_pattern(command.value_of("kernel-name"));
  const std::string names = any_of_pattern(recipe.skipped_kernels);
  if (wanted.empty()) return with_kernel_pattern(command, "", "^(?!(" + names + ")$)");
  std::string unwanted = "^(" + names + ")$";
  if (base == "demangled") unwanted = whole_name_pattern(recipe.skipped_kernels);
  if (base == "mangled") unwanted = "[0-9](" + names + ")";
  return with_kernel_pattern(command, base, without_matches_of(unwanted, wanted));
}

// An empty base is ncu's default, the function's name.
TypedCommand NcuOptions::with_kernel_pattern(const TypedCommand& command, const std::string& base,
                                             const std::string& pattern) const {
  const TypedCommand based =
      base.empty() ? command.without({"kernel-name-base"}) : command.with("kernel-name-base", base);
  return based.with("kernel-name", std::string(kRegexPrefix) + pattern);
}

TypedCommand NcuOptions::with_launch_counts(TypedCommand command, const Target& target,
                                            const Recipe& recipe) const {
  const Selection selection = selection_for(target, recipe);
  const bool samples = selection.per_kernel && counts_each_kernel(command, selection);
  const std::int64_t typed_skip = parse_integer(command.value_of("launch-skip")).value_or(0);
  const std::int64_t skip =
      selection.launch_skip + (target.selection.launch_skip == 0 && !recipe.recount ? typed_skip : 0);
  if (recipe.recount && !recipe.recount->count) command = command.without({"launch-count"});
  if (selection.launch_count == 0) {
    command = command.with("launch-skip", std::to_string(kPastEveryLaunch));
  } else if (skip != typed_skip) {
    command = command.with("launch-skip", std::to_string(skip));
  }
  if (samples) {
    command = command.with("filter-mode", "per-launch-config")
                  .with("launch-count", std::to_string(selection.per_kernel.value_or(1)));
  } else if (selection.launch_count && (!selection.per_kernel || selection.kill)) {
    command =
        command.with("launch-count", std::to_string(std::max<std::int64_t>(*selection.launch_count, 1)));
  }
  const bool is_shortened = recipe.first_launch_only && !command.has("launch-count") && !command.has("kill");
  if (is_shortened) command = command.with("launch-count", "1");
  return selection.kill || is_shortened ? command.with("kill", "yes") : command;
}

TypedCommand with_replay_mode(TypedCommand command, Replay replay) {
  command = command.without(replay == Replay::application ? Strings{"graph-profiling", "range-replay-options"}
                                                          : Strings{"app-replay-", "range-replay-options"});
  return command.with("replay-mode", std::string(kReplayNames.of(replay)));
}

}  // namespace metric_bisect
