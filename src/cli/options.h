#pragma once

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/variables_map.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "base/enum_names.h"
#include "cli/commands.h"
#include "cli/help.h"

namespace metric_bisect {

// One command's options. Every mistake in them is a UserError that names the option.
class Options {
 public:
  Options(std::string usage, std::string purpose, Strings examples);

  void add_flag(const char* name, const char* help);
  void add_value(const char* name, const char* value_name, const char* help);
  void add_choice(const char* name, const char* value_name, const char* help, Strings choices);
  void add_repeatable(const char* name, const char* value_name, const char* help);
  void allow_operands() { takes_operands_ = true; }
  void allow_program() { takes_program_ = true; }
  // Returns false if it printed the help instead.
  bool parse(const Arguments& arguments);

  bool has(const char* name) const { return values_.count(name) > 0; }
  // Empty if it was not given.
  std::string text(const char* name) const;
  Strings texts(const char* name) const;
  std::optional<std::int64_t> count(const char* name, std::int64_t most) const;
  std::optional<double> seconds(const char* name) const;
  // In lower case. The first is the default.
  std::string choice(const char* name) const;
  template <class Enum, std::size_t Count>
  Enum choice_of(const char* name, const EnumNames<Enum, Count>& names) const {
    return names.parse(choice(name)).value_or(names.begin()->first);
  }
  const Strings& operands() const { return operands_; }
  void refuse_together(const char* first, const char* second) const;

 private:
  void refuse_program_without_dashes(const Arguments& arguments) const;

  CommandHelp help_;
  bool takes_operands_ = false;
  bool takes_program_ = false;
  boost::program_options::options_description description_;
  boost::program_options::variables_map values_;
  Strings operands_;
};

}  // namespace metric_bisect
