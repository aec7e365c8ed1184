#include "command_line/typed_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/limits.h"
#include "command_line/option_values.h"

namespace metric_bisect {
namespace {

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

class CommandParser {
 public:
  CommandParser(const Grammar& grammar, const Strings& words)
      : grammar_(grammar), rest_(words.rbegin(), words.rend()) {}

  TypedCommand parse(std::size_t wrapper_words) {
    TypedCommand command;
    while (command.wrapper.size() < wrapper_words) command.wrapper.push_back(next());
    command.profiler = {next()};
    if (!rest_.empty() && !grammar_.subcommand.empty() && rest_.back() == grammar_.subcommand)
      command.profiler.push_back(next());
    while (!rest_.empty() && is_option(rest_.back())) {
      const std::string word = next();
      if (word == "--") break;
      if (word.starts_with('@')) {
        const Strings more = read_arguments(word.substr(1));
        rest_.insert(rest_.end(), more.rbegin(), more.rend());
      } else {
        command.options.push_back(word.starts_with("--") ? long_option(word) : short_option(word));
      }
    }
    command.program.assign(rest_.rbegin(), rest_.rend());
    command.unclear_option = unclear_option_;
    for (TypedOption& option : command.options) option.origin = option.text();
    return command;
  }

 private:
  std::string next() {
    std::string word = std::move(rest_.back());
    rest_.pop_back();
    return word;
  }

  bool is_option(const std::string& word) const {
    return (word.starts_with('-') && word.size() > 1) ||
           (grammar_.has_argument_files && word.starts_with('@'));
  }

  std::string spelled_out(const std::string& name) const {
    if (grammar_.is_strict || grammar_.lists(name)) return name;
    Strings known = grammar_.listed_names();
    std::erase_if(known, [&](const std::string& candidate) { return !candidate.starts_with(name); });
    return known.size() == 1 ? known.front() : name;
  }

  TypedOption long_option(const std::string& word) {
    const std::size_t equals = word.find('=');
    const std::string name = spelled_out(word.substr(0, equals).substr(2));
    if (equals != std::string::npos) return {name, word.substr(equals + 1), {word}};
    return with_next_as_value({name, "", {word}});
  }

  TypedOption short_option(const std::string& word) {
    const auto known = std::find_if(grammar_.options.begin(), grammar_.options.end(),
                                    [&](const OptionSpec& row) { return row.letter == word[1]; });
    if (known == grammar_.options.end()) return with_next_as_value({word.substr(1), "", {word}});
    const std::string& name = known->name;
    if (word.size() == 2) return with_next_as_value({name, "", {word}});
    if (!grammar_.is_flag(name)) return {name, word.substr(word[2] == '=' ? 3 : 2), {word}};
    rest_.push_back("-" + word.substr(2));
    return {name, "", {word.substr(0, 2)}};
  }

  TypedOption with_next_as_value(TypedOption option) {
    if (grammar_.is_flag(option.name) || rest_.empty() || rest_.back().starts_with("--")) return option;
    if (!grammar_.lists(option.name) && !is_value_of_unknown(option)) return option;
    option.value = next();
    option.words.push_back(option.value);
    return option;
  }

  // Nothing says whether an option that is not listed takes a value, and to err may run another program.
  bool is_value_of_unknown(const TypedOption& option) {
    const std::string& word = rest_.back();
    if (rest_.size() == 1 || is_option(word)) return false;
    if (grammar_.has_no_flags || find_program(word).empty() || as_boolean(word)) return true;
    const auto is_a_program = [](const std::string& later) { return !find_program(later).empty(); };
    if (std::none_of(rest_.begin(), rest_.end() - 1, is_a_program)) return false;
    const std::string meant = likely_meant(option.name, grammar_.listed_names());
    if (meant.empty()) unclear_option_ = option.text();
    return !meant.empty() && !grammar_.is_flag(meant);
  }

  const Grammar& grammar_;
  std::string unclear_option_;
  Strings rest_;  // the next word last
};

}  // namespace

TypedOption make_option(const std::string& name, const std::string& value) {
  return {name, value, {"--" + name, value}};
}

TypedOption make_flag(const std::string& name) { return {name, "", {"--" + name}}; }

TypedOption with_value(TypedOption option, const std::string& value) {
  if (option.words.size() != 2) option.words = make_option(option.name, value).words;
  option.value = option.words[1] = value;
  return option;
}

TypedCommand parse_command(const Grammar& grammar, const Strings& words, std::size_t wrapper_words) {
  return CommandParser(grammar, words).parse(wrapper_words);
}

bool TypedCommand::has_as_typed(const TypedOption& option) const {
  return std::any_of(options.begin(), options.end(),
                     [&](const TypedOption& own) { return own.words == option.words; });
}

Strings TypedCommand::values_of(const std::string& name) const {
  Strings values;
  for (const TypedOption& option : options) {
    if (option.name == name) values.push_back(option.value);
  }
  return values;
}

std::string TypedCommand::value_of(const std::string& name) const {
  return has(name) ? values_of(name).back() : "";
}

Strings TypedCommand::option_words() const {
  Strings all;
  for (const TypedOption& option : options) append(all, option.words);
  return all;
}

Strings TypedCommand::words() const {
  Strings all = wrapper;
  append(all, profiler);
  append(all, option_words());
  append(all, program);
  return all;
}

bool TypedCommand::has_any(const Strings& names) const {
  return std::any_of(options.begin(), options.end(),
                     [&](const TypedOption& option) { return Grammar::is_among(option.name, names); });
}

TypedCommand TypedCommand::without(const Strings& names) const {
  TypedCommand changed = *this;
  std::erase_if(changed.options,
                [&](const TypedOption& option) { return Grammar::is_among(option.name, names); });
  return changed;
}

TypedCommand TypedCommand::with_added(const TypedOption& option) const {
  TypedCommand changed = *this;
  changed.options.push_back(option);
  return changed;
}

TypedCommand TypedCommand::with(const std::string& name, const std::string& value) const {
  const auto first = std::find_if(options.begin(), options.end(),
                                  [&](const TypedOption& option) { return option.name == name; });
  if (first == options.end()) return with_added(make_option(name, value));
  TypedCommand changed = without({name});
  changed.options.insert(changed.options.begin() + (first - options.begin()), with_value(*first, value));
  return changed;
}

TypedCommand TypedCommand::with_flag(const std::string& name) const {
  return has(name) ? *this : with_added(make_flag(name));
}

TypedCommand TypedCommand::with_replaced(const TypedOption& old,
                                         const std::vector<TypedOption>& replacements) const {
  TypedCommand changed = *this;
  const auto place = std::find_if(changed.options.begin(), changed.options.end(),
                                  [&](const TypedOption& option) { return option.words == old.words; });
  if (place == changed.options.end()) return changed;
  const std::string origin = place->origin;
  auto next = changed.options.erase(place);
  for (TypedOption replacement : replacements) {
    replacement.origin = origin;
    next = changed.options.insert(next, replacement) + 1;
  }
  return changed;
}

}  // namespace metric_bisect
