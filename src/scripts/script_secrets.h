// A script or a wrapper may set a secret that no command shows, and that the program then prints.
#pragma once

#include <sys/types.h>

#include <functional>
#include <set>
#include <string>

#include "base/strings.h"
#include "model/target.h"

namespace metric_bisect {

class ScriptSecrets {
 public:
  // Takes the process's variables, and its script if it is an interpreter.
  void see_process(pid_t process, const Strings& words);
  // From now on, they are masked in all that is saved. So are those of the files that the command names.
  void remember(const Strings& command) const;

 private:
  std::set<std::string> scripts_;
  std::set<std::string> assignments_;
};

// The name or path of a shell or of Python.
bool is_interpreter(const std::string& word);

// Does work that runs the target, and remembers the secrets of its wrapper and its program.
void with_secrets_remembered(const Target& target, const std::function<void()>& work);

}  // namespace metric_bisect
