// How a profiler's own command line is read.
#pragma once

#include <map>
#include <optional>

#include "base/strings.h"

namespace metric_bisect {

// Options are named by their long form, without dashes. In a list of roles, a name that ends in '-' stands
// for all that start so.
struct Grammar {
  Strings flags;
  Strings valued;
  std::map<char, std::string> short_names;
  // Those lists came from the program's own help, so it has no other option.
  bool is_complete = false;
  bool has_argument_files = false;  // as @FILE
  bool is_strict = false;           // it takes neither --name=value nor an abbreviated name
  std::string subcommand;           // the word between the profiler and its options

  Strings measuring;   // say what to measure, and are bisected as items
  Strings replaced;    // say where the output goes, and give way to those of a probe
  Strings extras;      // ask for more data than the items do
  Strings filters;     // choose launches
  Strings file_names;  // name a file that the profiler writes
  Strings enablers;    // do nothing by themselves, and so are never at fault
  // Each of these means nothing without another, and comes and goes with it.
  std::map<std::string, std::string> needs;
  // The values that an option takes, where the profiler lists them.
  std::map<std::string, Strings> choices;
  // What other versions and other profilers call an option, and what this one calls it.
  std::map<std::string, Strings> renamed;
  // Options with which the profiler does not simply run a program.
  Strings other_modes;

  Strings choices_of(const std::string& name) const {
    return choices.contains(name) ? choices.at(name) : Strings{};
  }
  bool lists(const std::string& name) const { return contains(flags, name) || contains(valued, name); }
};

bool has_role(const Strings& role, const std::string& name);

// The grammar with the options that this output of --help lists, or as it was if the text lists too few.
Grammar with_options_from_help(const Grammar& grammar, const std::string& help);

}  // namespace metric_bisect
