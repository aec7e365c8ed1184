#include "profilers/run_check.h"

#include <re2/re2.h>

#include <algorithm>
#include <cstddef>

#include "profilers/backend.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

std::optional<std::string> setting_of(const Environment& environment, const std::string& name) {
  return environment.contains(name) ? std::optional(environment.at(name)) : std::nullopt;
}

bool may_become(const std::string& name, const std::optional<std::string>& was,
                const std::optional<std::string>& value, const RuleBase& rules) {
  if (was == value) return true;
  if (chooses_the_gpu(name)) return false;
  // A folder at the end of PATH can supply a missing program, and cannot hide one.
  if (name == "PATH" && was && value && value->starts_with(*was + ":")) return true;
  // What sudo has reset is the user's own value.
  return rules.lists_variable(name) || (value && value == setting_of(environment_before_sudo(), name));
}

// The collector's own, and the device that the user chose.
bool is_set_by_backend(const std::string& name, const Target& target) {
  return name.starts_with("METRIC_BISECT_") || name == "OMPI_MCA_mca_base_env_list" ||
         (name == "CUDA_VISIBLE_DEVICES" && !target.devices.empty());
}

// A profiler and its options may stand between the user's words, and nothing may follow them.
bool keeps_users_words(const Strings& words, const Strings& own) {
  const std::size_t settings = leading_change(own).size();
  auto found = words.begin();
  for (std::size_t place = settings == 0 ? 0 : settings + 1; place < own.size(); ++place) {
    found = std::find(found, words.end(), own[place]);
    if (found == words.end()) return false;
    ++found;
  }
  return own.empty() || words.back() == own.back();
}

}  // namespace

bool runs_users_code(const Target& target, Stage stage) {
  if (runs_the_program(stage) || backend_of(target).is_users_command) return true;
  return may_start_ranks(backend_of(target).is_framework ? words_before_python(target.program)
                                                         : target.wrapper);
}

bool chooses_the_gpu(const std::string& variable) {
  static const RE2 names(R"((?:CUDA|NVIDIA)_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|CUDA_MPS_\w+)");
  return RE2::FullMatch(variable, names);
}

std::optional<std::string> forbidden_change(const Environment& users, const Environment& changed,
                                            const RuleBase& rules) {
  for (const Environment* side : {&users, &changed}) {
    for (const auto& [name, value] : *side) {
      if (!may_become(name, setting_of(users, name), setting_of(changed, name), rules)) return name;
    }
  }
  return std::nullopt;
}

std::optional<Message> objection_to(const Command& command, const Recipe& recipe, const Target& target,
                                    const RuleBase& rules) {
  if (!runs_users_code(target, recipe.stage)) return std::nullopt;
  // With the profiler taken out, an `env` in front of the program comes to lead the command.
  const bool is_unprofiled = recipe.stage == Stage::alone || recipe.stage == Stage::trace;
  const Environment users =
      environment_of(is_unprofiled ? unprofiled_command(target) : users_command(target));
  Environment changed = changed_by(recipe.environment, users);
  for (const auto& [name, value] : command.environment) {
    if (!is_set_by_backend(name, target)) changed[name] = value;
  }
  changed = changed_by(leading_change(command.words), changed);
  if (const auto name = forbidden_change(users, changed, rules))
    return say("A probe was not run, since your program would have seen another {}.", private_text(*name));
  if (!runs_the_program(recipe.stage)) return std::nullopt;
  Strings own = target.wrapper;
  append(own, target.program);
  if (!is_unprofiled) {
    for (const auto& setting : target.program_variables) {
      if (!contains(join(command.words, " "), setting))
        return say("A probe was not run, since your program would have lacked {}.",
                   private_text(setting.substr(0, setting.find('='))));
    }
  }
  if (!keeps_users_words(command.words, is_unprofiled ? unprofiled_command(target) : own))
    return say("A probe was not run, since it would have changed your program or its arguments.");
  return std::nullopt;
}

}  // namespace metric_bisect
