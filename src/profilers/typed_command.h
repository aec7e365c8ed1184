// An ncu or nvprof command line, just as the user typed it.
#pragma once

#include <string>
#include <vector>

#include "profilers/backend.h"

namespace metric_bisect {

struct TypedOption {
  std::string name;  // the long form, without dashes
  std::string value;
  bool has_value = false;
};

class TypedCommand {
 public:
  TypedCommand() = default;
  // `words` starts with the profiler.
  TypedCommand(const Backend& backend, const Strings& words);

  const Strings& program() const { return program_; }
  bool has(const std::string& name) const;
  Strings values_of(const std::string& name) const;
  // The options in their order, without the dropped ones. A name that ends in '-' drops all that start so.
  Strings options_without(const Strings& dropped) const;

 private:
  std::vector<TypedOption> options_;
  Strings program_;
};

// Throws a UserError if any word of it is sudo. `where` is the option that gave it.
void refuse_sudo(const std::string& shell_text, std::string_view where);

// Sets the target's program from what follows "--", and its profiler too if that is an ncu or nvprof command.
// `invocation` is the whole command line, for the advice that refuses sudo.
void take_program(const Strings& words, const Strings& invocation, Target& target);

}  // namespace metric_bisect
