// Which launches the filters of an ncu command choose.
#pragma once

#include <optional>
#include <string>

#include "command_line/typed_command.h"
#include "model/launch_set.h"

namespace metric_bisect {

constexpr std::string_view kRegexPrefix = "regex:";
// The value of --kernel-name as a pattern.
std::string as_pattern(const std::string& filter);

// Nothing if the command has a filter that a trace cannot judge, or if its rows are not launches.
std::optional<LaunchSet> launches_chosen_by_ncu(const TypedCommand& command, const LaunchList& list);

// The command's filters as our own. Nothing if one of them has no equal.
std::optional<Selection> selection_of_ncu_command(const TypedCommand& command);

// The GPUs that CUDA_VISIBLE_DEVICES shows to the command. None if it is not set.
Strings visible_devices(const TypedCommand& command);

}  // namespace metric_bisect
