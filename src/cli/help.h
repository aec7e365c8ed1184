// Three forms of one description of a command: --help, the man page, and the table that completion reads.
#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace metric_bisect {

struct OptionHelp {
  std::string name;        // without its dashes
  std::string value_name;  // empty for a flag
  std::string purpose;
  Strings choices;  // empty where any value goes
};

struct CommandHelp {
  std::string usage;
  std::string purpose;
  Strings examples;
  std::vector<OptionHelp> options;
};

std::string format_help(const CommandHelp& command, HelpForm form);
// What stands before and after the commands in the man page.
std::string manual_opening();
std::string manual_closing();

}  // namespace metric_bisect
