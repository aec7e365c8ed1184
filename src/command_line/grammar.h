// How a profiler's own command line is read, and all that is known of each of its options.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

// The first two numbers of a version such as 13.0 or 2025.3.1.
using Version = std::pair<std::int64_t, std::int64_t>;

enum class Role {
  measures,        // says what to measure, and is bisected as items
  records_more,    // asks for more data than the items do
  filters,         // chooses launches
  formats,         // says where the output goes or how it looks, and gives way to a probe's own choice
  names_a_file,    // that the profiler writes
  acts,            // replaces, changes, ends or runs something, so it is never the result of a guess
  enables,         // does nothing by itself, so it is at fault only if the profiler refuses it
  sets_variables,  // of the program, so no probe runs without it
  changes_mode,    // with it, the profiler does not simply run a program
};

enum class Takes {
  nothing,
  value,
  unknown,  // the profiler lacks the option, or the row stands for several
};

// What another version or another profiler calls an option.
struct OtherName {
  std::string name;
  std::string value_prefix;  // goes in front of the value that was given with that name
};

struct OptionSpec {
  std::string name;  // the long form, without dashes. One that ends in '-' stands for all that start so.
  Takes takes = Takes::unknown;
  std::vector<Role> roles;
  char letter = '\0';
  std::string needs;  // an option without which this one means nothing
  std::vector<OtherName> other_names;
  Version since;                 // the first version that has it, for a profiler whose help cannot be read
  bool takes_one_value = false;  // for several, the option is given again

  // These come from the profiler itself.
  Strings choices;
  bool has_no_other_choice =
      false;                     // its help may leave out a value that still works, and a listing does not
  bool is_only_in_help = false;  // nothing else is known of it, so it may do anything
};

struct Grammar {
  std::vector<OptionSpec> options;
  std::string subcommand;           // the word between the profiler and its options
  bool has_argument_files = false;  // as @FILE
  bool is_strict = false;           // it takes neither --name=value nor an abbreviated name
  bool has_no_flags = false;        // every option takes a value, even where its help shows none
  bool keeps_equals_sign = false;   // it reads -k=name as the value "=name"
  bool is_complete = false;         // its own help was read, so it has no other option

  // The row of that name, or an empty one.
  const OptionSpec& option(const std::string& name) const;
  // The row of that name, which is added if there is none.
  OptionSpec& row_for(const std::string& name);
  bool lists(const std::string& name) const { return option(name).takes != Takes::unknown; }
  bool is_flag(const std::string& name) const { return option(name).takes == Takes::nothing; }
  bool has_role(const std::string& name, Role role) const { return is_among(name, named(role)); }
  // The names of the rows that have the role.
  Strings named(Role role) const;
  Strings listed_names() const;
  // Whether a guess may put this option into a command.
  bool is_harmless(const std::string& name) const;

  // `names` are those of rows.
  static bool is_among(const std::string& name, const Strings& names);
};

// The grammar with the options that this output of --help lists, or as it was if the text lists too few.
Grammar with_options_from_help(const Grammar& grammar, const std::string& help);

}  // namespace metric_bisect
