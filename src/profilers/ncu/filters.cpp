#include "profilers/ncu/filters.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/installation.h"
#include "command_line/option_values.h"
#include "model/kernel_name.h"
#include "model/name_pattern.h"
#include "profilers/ncu/options.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

bool is_on(const std::string& value) { return as_boolean(value) == true; }

std::string without_casts(std::string pattern) {
  RE2::GlobalReplace(&pattern, R"(\\\(bool\\\)1)", "true");
  RE2::GlobalReplace(&pattern, R"(\\\(bool\\\)0)", "false");
  RE2::GlobalReplace(&pattern, R"(\\\((?:int|long)\\\)(-?\d+))", R"(\1l?)");
  return pattern;
}

bool has_only_filters(const TypedCommand& command, const Strings& known) {
  return std::all_of(command.options.begin(), command.options.end(), [&](const TypedOption& option) {
    return contains(known, option.name) || !ncu_grammar().has_role(option.name, Role::filters);
  });
}

bool is_in_any_range(const Strings& expressions, const OpenRanges& ranges) {
  return std::any_of(expressions.begin(), expressions.end(), [&](const std::string& expression) {
    // To ncu, a plain name is only that of a start/end range.
    const bool is_plain = expression.find_first_of("/[]") == std::string::npos;
    return NvtxFilter(expression).matches(is_plain ? OpenRanges{.started = ranges.started} : ranges);
  });
}

bool passes_scope(const TypedCommand& command, const TracedScope& scope) {
  const bool starts_on = !command.has("profile-from-start") || is_on(command.value_of("profile-from-start"));
  const bool is_started =
      scope.last_call == ProfilerCall::none ? starts_on : scope.last_call == ProfilerCall::start;
  if (!is_started && !command.has("disable-profiler-start-stop")) return false;

  OpenRanges ranges = scope.ranges;
  if (ranges.helps) ranges.pushed.clear();
  if (command.value_of("nvtx-push-pop-scope") == "process")
    ranges.pushed.insert(ranges.pushed.begin(), ranges.beside.begin(), ranges.beside.end());
  return (!command.has("nvtx-include") || is_in_any_range(command.values_of("nvtx-include"), ranges)) &&
         !is_in_any_range(command.values_of("nvtx-exclude"), ranges);
}

std::optional<LaunchCounting> counting_of(const TypedCommand& command) {
  const auto number = [&](const char* name) {
    return command.has(name) ? parse_integer(command.value_of(name)) : 0;
  };
  const auto before_filters = number("launch-skip-before-match");
  const auto skip = number("launch-skip");
  const auto count = number("launch-count");
  if (!before_filters || !skip || !count) return std::nullopt;
  LaunchCounting counting{*before_filters, *skip, *count == 0 ? std::nullopt : count};
  counting.is_shared = has_one_profiler(command);
  if (command.value_of("filter-mode") == "per-gpu") counting.scope = LaunchCounting::Scope::device;
  if (command.value_of("filter-mode") == "per-launch-config")
    counting.scope = LaunchCounting::Scope::kernel_and_shape;
  return counting;
}

}  // namespace

std::string as_pattern(const std::string& filter) {
  if (filter.starts_with(kRegexPrefix)) return filter.substr(kRegexPrefix.size());
  return filter.empty() ? "" : "^" + RE2::QuoteMeta(filter) + "$";
}

std::optional<LaunchSet> launches_chosen_by_ncu(const TypedCommand& command, const LaunchList& list) {
  const bool has_whole_graphs =
      command.value_of("graph-profiling") == "graph" &&
      std::any_of(list.launches.begin(), list.launches.end(),
                  [](const LaunchList::Launch& launch) { return launch.is_in_graph; });
  const std::string base = command.has("kernel-name") ? command.value_of("kernel-name-base") : "";
  const std::string typed = as_pattern(command.value_of("kernel-name"));
  const NamePattern pattern(base == "demangled" ? without_casts(typed) : typed);
  const std::optional<LaunchCounting> counting = counting_of(command);
  const Strings judged{"kernel-name",       "launch-count", "launch-skip",  "launch-skip-before-match",
                       "filter-mode",       "nvtx-include", "nvtx-exclude", "devices",
                       "profile-from-start"};
  if (!has_only_filters(command, judged) || has_whole_graphs ||
      command.value_of("replay-mode").ends_with("range") || base == "mangled" || !pattern.is_valid() ||
      !counting)
    return std::nullopt;

  const Strings devices = split(command.value_of("devices"), ",");
  const auto passes_work = [&](const TracedWork& work) {
    return pattern.is_found_in(base == "demangled" ? work.name : function_name(work.name)) &&
           (devices.empty() || contains(devices, std::to_string(work.device)));
  };
  return select_launches(
      list, {passes_work, [&](const TracedScope& scope) { return passes_scope(command, scope); }, *counting});
}

std::optional<Selection> selection_of_ncu_command(const TypedCommand& command) {
  if (!has_only_filters(
          command, {"kernel-name", "launch-count", "launch-skip", "nvtx-include", "profile-from-start"}) ||
      command.has("disable-profiler-start-stop"))
    return std::nullopt;
  // With this, even a thread that has ranges of its own is in those of the others.
  if (command.has("nvtx-include") && command.value_of("nvtx-push-pop-scope") == "process")
    return std::nullopt;

  Selection selection{.nvtx_include = command.values_of("nvtx-include"),
                      .launch_skip = parse_integer(command.value_of("launch-skip")).value_or(0),
                      .launch_count = parse_integer(command.value_of("launch-count")),
                      .kill = is_on(command.value_of("kill"))};
  if (selection.launch_count == 0) selection.launch_count.reset();
  if (command.has("profile-from-start"))
    selection.profile_from_start = is_on(command.value_of("profile-from-start"));
  const std::string filter = command.value_of("kernel-name");
  const std::string base = command.value_of("kernel-name-base");
  if (filter.empty()) return selection;
  if (base == "mangled") return std::nullopt;
  if (base == "demangled") {
    selection.kernel = without_casts(as_pattern(filter));
  } else if (!filter.starts_with(kRegexPrefix)) {
    selection.kernel = whole_name_pattern({filter});
  } else {
    // Our patterns see the whole name, so this one is held to the function's part of it.
    if (!RE2::FullMatch(as_pattern(filter), R"([\w|]+)")) return std::nullopt;
    selection.kernel = R"(^[^<(]*\b\w*()" + as_pattern(filter) + R"()\w*([<(]|$))";
  }
  return NamePattern(selection.kernel).is_valid() ? std::optional(selection) : std::nullopt;
}

Strings visible_devices(const TypedCommand& command) {
  constexpr std::string_view kAssignment = "CUDA_VISIBLE_DEVICES=";
  std::string value = environment_variable("CUDA_VISIBLE_DEVICES");
  for (const auto& word : command.wrapper) {
    if (word.starts_with(kAssignment)) value = word.substr(kAssignment.size());
  }
  return split(value, ",");
}

}  // namespace metric_bisect
