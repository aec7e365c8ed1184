#include "environment/variables.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "base/files.h"
#include "base/installation.h"

namespace metric_bisect {
namespace {

void assign(std::string_view assignment, Environment& environment) {
  const std::size_t equals = assignment.find('=');
  if (equals != std::string_view::npos && equals > 0)
    environment[std::string(assignment.substr(0, equals))] = assignment.substr(equals + 1);
}

// By name, with nothing for a variable that is unset.
using Settings = std::map<std::string, std::optional<std::string>>;

void add_settings(const Strings& change, Settings& settings) {
  for (std::size_t i = 0; i < change.size(); ++i) {
    if (change[i] == "-u") {
      settings[change.at(++i)].reset();
    } else {
      const std::size_t equals = change[i].find('=');
      settings[change[i].substr(0, equals)] = change[i].substr(equals + 1);
    }
  }
}

// `env` takes its options first.
Strings change_for(const Settings& settings) {
  Strings unset;
  Strings set;
  for (const auto& [name, value] : settings)
    append(value ? set : unset, value ? Strings{name + "=" + *value} : Strings{"-u", name});
  append(unset, set);
  return unset;
}

}  // namespace

Strings leading_change(const Strings& command) {
  if (command.empty() || std::filesystem::path(command[0]).filename() != "env") return {};
  std::size_t end = 1;
  while (end + 1 < command.size() && command[end] == "-u") end += 2;
  while (end < command.size() && !command[end].starts_with('-') && contains(command[end], "=")) ++end;
  if (end >= command.size() || command[end].starts_with('-')) return {};
  return {command.begin() + 1, command.begin() + static_cast<std::ptrdiff_t>(end)};
}

Environment environment_of(const Strings& command) {
  Environment environment;
  for (char** variable = environ; *variable != nullptr; ++variable) assign(*variable, environment);
  return changed_by(leading_change(command), std::move(environment));
}

Environment changed_by(const Strings& change, Environment environment) {
  Settings settings;
  add_settings(change, settings);
  for (const auto& [name, value] : settings) {
    environment.erase(name);
    if (value) environment[name] = *value;
  }
  return environment;
}

Strings change_between(const Environment& before, const Environment& after) {
  Settings settings;
  for (const auto& [name, value] : before) {
    if (!after.contains(name)) settings[name].reset();
  }
  for (const auto& [name, value] : after) {
    if (!before.contains(name) || before.at(name) != value) settings[name] = value;
  }
  return change_for(settings);
}

Strings in_environment(const Strings& change, const Strings& command) {
  if (change.empty()) return command;
  const Strings own = leading_change(command);
  Settings settings;
  add_settings(own, settings);
  add_settings(change, settings);
  Strings words{"env"};
  append(words, change_for(settings));
  words.insert(words.end(), command.begin() + static_cast<std::ptrdiff_t>(own.empty() ? 0 : own.size() + 1),
               command.end());
  return words;
}

bool is_path_list(std::string_view name) {
  return name == "LD_LIBRARY_PATH" || name == "LD_PRELOAD" || name == "PATH";
}

Strings entries_of(const Environment& environment, const std::string& name) {
  return environment.contains(name) ? split(environment.at(name), name == "LD_PRELOAD" ? ": " : ":")
                                    : Strings{};
}

void set_entries(Environment& environment, const std::string& name, const Strings& entries) {
  environment.erase(name);
  if (!entries.empty()) environment[name] = join(entries, ":");
}

Environment environment_from(std::string_view assignments) {
  Environment environment;
  for (const auto& assignment : split_at_zeros(assignments)) assign(assignment, environment);
  return environment;
}

Environment environment_before_sudo() {
  constexpr int kMostAncestors = 8;
  std::string process = std::to_string(::getpid());
  for (int ancestors = 0; ancestors < kMostAncestors && !environment_variable("SUDO_USER").empty();
       ++ancestors) {
    if (!RE2::PartialMatch(read_if_present(fmt::format("/proc/{}/status", process)), R"(PPid:\s*(\d+))",
                           &process))
      break;
    Environment environment = environment_from(read_if_present(fmt::format("/proc/{}/environ", process)));
    if (!environment.contains("SUDO_USER")) return environment;
  }
  return {};
}

}  // namespace metric_bisect
