#include "profilers/typed_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"

namespace metric_bisect {
namespace {

std::string spelled_out(const Grammar& grammar, const std::string& name) {
  Strings known = grammar.flags;
  append(known, grammar.handled);
  if (contains(known, name)) return name;
  std::erase_if(known, [&](const std::string& candidate) { return !candidate.starts_with(name); });
  return known.size() == 1 ? known.front() : name;
}

// ncu's file of arguments: one or more on each line, with # comments.
Strings read_arguments(const std::string& path) {
  Strings words;
  for (const auto& line : split(read_text(path, "argument file", limits::kListBytes), "\r\n")) {
    if (line.starts_with('@'))
      throw UserError(
          fmt::format("the argument file {} names another. Put its arguments in this one.", path));
    if (!line.starts_with('#')) append(words, line.starts_with('-') ? split(line, " \t") : Strings{line});
  }
  return words;
}

// Null if the word is no profiler's program.
const Backend* backend_run_by(const std::string& word) {
  for (const Backend* backend : all_backends()) {
    if (backend->command_line &&
        contains(backend->command_line->program_names, std::filesystem::path(word).filename().string()))
      return backend;
  }
  return nullptr;
}

}  // namespace

TypedCommand::TypedCommand(const Backend& backend, const Strings& words) {
  const Grammar& grammar = command_line_of(backend).grammar;
  const std::string_view profiler = backend.name;
  Strings rest(words.rbegin(), words.rend() - 1);
  const auto next = [&] {
    std::string word = std::move(rest.back());
    rest.pop_back();
    return word;
  };
  while (!rest.empty() &&
         (rest.back().starts_with('-') || (grammar.has_argument_files && rest.back().starts_with('@')))) {
    const std::string word = next();
    if (word == "--") break;
    if (word.starts_with('@')) {
      const Strings more = read_arguments(word.substr(1));
      rest.insert(rest.end(), more.rbegin(), more.rend());
      continue;
    }
    TypedOption option;
    if (word.starts_with("--")) {
      const std::size_t equals = word.find('=');
      option = {.name = spelled_out(grammar, word.substr(0, equals).substr(2)),
                .has_value = equals != std::string::npos};
      if (option.has_value) option.value = word.substr(equals + 1);
    } else if (word.size() > 1 && grammar.short_names.contains(word[1])) {
      option = {.name = grammar.short_names.at(word[1])};
      const bool is_flag = contains(grammar.flags, option.name);
      if (is_flag && word.size() > 2) rest.push_back("-" + word.substr(2));
      if (!is_flag && word.size() > 2) option = {option.name, word.substr(2), true};
    } else {
      throw UserError(fmt::format("{} has no option '{}'. Check the command against {} --help.", profiler,
                                  printable(word), profiler));
    }
    if (!option.has_value && !contains(grammar.flags, option.name) && !rest.empty() &&
        !rest.back().starts_with("--")) {
      option = {option.name, next(), true};
    }
    options_.push_back(std::move(option));
  }
  program_.assign(rest.rbegin(), rest.rend());
}

bool TypedCommand::has(const std::string& name) const { return !values_of(name).empty(); }

Strings TypedCommand::values_of(const std::string& name) const {
  Strings values;
  for (const TypedOption& option : options_) {
    if (option.name == name) values.push_back(option.value);
  }
  return values;
}

Strings TypedCommand::options_without(const Strings& dropped) const {
  Strings words;
  for (const TypedOption& option : options_) {
    const auto drops = [&](const std::string& name) {
      return name.ends_with('-') ? option.name.starts_with(name) : option.name == name;
    };
    if (std::any_of(dropped.begin(), dropped.end(), drops)) continue;
    words.push_back("--" + option.name);
    if (option.has_value) words.push_back(option.value);
  }
  return words;
}

void refuse_sudo(const std::string& shell_text, std::string_view where) {
  for (const std::string_view word : split_views(shell_text, " \t\n;&|()`'\"{}")) {
    if (word.substr(word.rfind('/') + 1) != "sudo") continue;
    throw UserError(fmt::format(
        "metric-bisect never runs sudo. Take it out of {}, and run `sudo metric-bisect` instead.", where));
  }
}

void take_program(const Strings& words, const Strings& invocation, Target& target) {
  if (words.empty()) return;
  if (std::filesystem::path(words[0]).filename() == "sudo") {
    // sudo's own options go in front with it.
    auto command = words.begin() + 1;
    while (command != words.end() && command->starts_with('-')) {
      command += contains(Strings{"-u", "-g"}, *command) && command + 1 != words.end() ? 2 : 1;
    }
    Strings line{"sudo"};
    line.insert(line.end(), words.begin() + 1, command);
    line.insert(line.end(), invocation.begin(), invocation.end() - static_cast<std::ptrdiff_t>(words.size()));
    line.insert(line.end(), command, words.end());
    throw UserError("metric-bisect never runs sudo. To profile as root, run:\n  " +
                    printable(shell_join(line)));
  }
  target.program = words;
  for (const auto& word : words) refuse_sudo(word, "the command");
  const Backend* backend = backend_run_by(words[0]);
  if (backend == nullptr) return;
  target.profiler = backend->kind;
  target.typed_command = words;
  target.program = TypedCommand(*backend, words).program();
  if (target.program.empty())
    throw UserError(
        fmt::format("the {0} command has no program. Give it whole: -- {0} OPTIONS ./app", backend->name));
  // An argument file may have named it.
  for (const auto& word : target.program) refuse_sudo(word, "the command");
}

}  // namespace metric_bisect
