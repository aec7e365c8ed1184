// A profiler's command line as the user typed it, and the changes that can be made to it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "command_line/grammar.h"

namespace metric_bisect {

struct TypedOption {
  std::string name;  // the long form, without dashes
  std::string value;
  Strings words;  // as they were typed
  std::string
      origin;  // the text of the user's own option that this is, or stands for. Empty if it was added.

  std::string text() const { return join(words, " "); }
};

TypedOption make_option(const std::string& name, const std::string& value);
TypedOption make_flag(const std::string& name);

struct TypedCommand {
  Strings wrapper;   // what stands in front, such as `mpirun -n 2`
  Strings profiler;  // its program, and its subcommand if it has one
  std::vector<TypedOption> options;
  Strings program;
  // An unknown option whose next word may be its value, or else the program. Empty if there is none.
  std::string unclear_option;

  bool has(const std::string& name) const { return !values_of(name).empty(); }
  // `names` are those of rows of a Grammar.
  bool has_any(const Strings& names) const;
  bool has_as_typed(const TypedOption& option) const;
  Strings values_of(const std::string& name) const;
  // The last one given, or empty.
  std::string value_of(const std::string& name) const;
  Strings option_words() const;
  Strings words() const;

  // `names` are those of rows of a Grammar.
  TypedCommand without(const Strings& names) const;
  TypedCommand with_added(const TypedOption& option) const;
  // In the place of the option of that name, and with its spelling, or else at the end.
  TypedCommand with(const std::string& name, const std::string& value) const;
  TypedCommand with_flag(const std::string& name) const;
  // Changes one of several options of the same name. The replacements take over its origin.
  TypedCommand with_replaced(const TypedOption& old, const std::vector<TypedOption>& replacements) const;
};

// The option with another value, spelt as it was.
TypedOption with_value(TypedOption option, const std::string& value);

// The profiler is the word after the first `wrapper_words`.
TypedCommand parse_command(const Grammar& grammar, const Strings& words, std::size_t wrapper_words);

}  // namespace metric_bisect
