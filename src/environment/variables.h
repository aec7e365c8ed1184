// The environment that a command runs in, and changes to it. A change is a list of arguments for `env`.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/strings.h"

namespace metric_bisect {

using Environment = std::map<std::string, std::string>;

// The arguments of the command's leading `env` that are a change. Empty if it has none, or has other options.
Strings leading_change(const Strings& command);
// From NAME=VALUE texts that each end in a zero byte.
Environment environment_from(std::string_view assignments);
// This process's environment, with what the command's leading `env A=1` sets.
Environment environment_of(const Strings& command);
Environment changed_by(const Strings& change, Environment environment);
// The change that turns the one into the other.
Strings change_between(const Environment& before, const Environment& after);
// The command behind `env`, if there is a change. A leading `env` of its own gives way where both set a
// variable.
Strings in_environment(const Strings& change, const Strings& command);

// LD_LIBRARY_PATH, LD_PRELOAD and PATH.
bool is_path_list(std::string_view name);
Strings entries_of(const Environment& environment, const std::string& name);
// An empty list is unset.
void set_entries(Environment& environment, const std::string& name, const Strings& entries);

// Under sudo, that of the user's shell which started it. Otherwise, or where it cannot be read, it is empty.
Environment environment_before_sudo();

}  // namespace metric_bisect
