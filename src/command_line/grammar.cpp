#include "command_line/grammar.h"

#include <re2/re2.h>

#include <algorithm>

#include "command_line/option_values.h"

namespace metric_bisect {

const OptionSpec& Grammar::option(const std::string& name) const {
  static const OptionSpec none;
  const auto row =
      std::find_if(options.begin(), options.end(), [&](const auto& each) { return each.name == name; });
  return row == options.end() ? none : *row;
}

OptionSpec& Grammar::row_for(const std::string& name) {
  const auto row =
      std::find_if(options.begin(), options.end(), [&](const auto& each) { return each.name == name; });
  return row == options.end() ? options.emplace_back(OptionSpec{.name = name, .is_only_in_help = true})
                              : *row;
}

Strings Grammar::named(Role role) const {
  Strings names;
  for (const OptionSpec& row : options) {
    if (std::find(row.roles.begin(), row.roles.end(), role) != row.roles.end()) names.push_back(row.name);
  }
  return names;
}

Strings Grammar::listed_names() const {
  Strings names;
  for (const OptionSpec& row : options) {
    if (row.takes != Takes::unknown) names.push_back(row.name);
  }
  return names;
}

bool Grammar::is_harmless(const std::string& name) const {
  const bool is_known = std::any_of(options.begin(), options.end(), [&](const OptionSpec& row) {
    return !row.is_only_in_help && is_among(name, {row.name});
  });
  return is_known && !has_role(name, Role::acts) && !has_role(name, Role::names_a_file) &&
         !has_role(name, Role::changes_mode);
}

bool Grammar::is_among(const std::string& name, const Strings& names) {
  return std::any_of(names.begin(), names.end(), [&](const std::string& row) {
    return row.ends_with('-') ? name.starts_with(row) : name == row;
  });
}

Grammar with_options_from_help(const Grammar& grammar, const std::string& help) {
  constexpr std::size_t kFewestOptions = 15;
  // ncu has "  -k [ --kernel-name ] arg", nvprof "  -m,  --metrics <names>" and nsys "\t-t, --trace=". An
  // option that a description mentions is indented further.
  static const RE2 option_line(
      R"(^(?:\t| {2,7})(?:\(\w+\) )?(?:-(\w)(?:, +| \[ ))?--([a-z][\w-]*)(?:\[(\w+)\|(\w+)\])?(?: \])?(=| arg| <| \[=arg)?)");
  Grammar read = grammar;
  for (OptionSpec& row : read.options) row.takes = Takes::unknown;
  std::map<std::string, Strings> descriptions;
  std::string last_name;
  for (std::size_t begin = 0, end = 0; begin < help.size(); begin = end + 1) {
    end = std::min(help.find('\n', begin), help.size());
    std::string letter;
    std::string name;
    std::string first_ending;
    std::string second_ending;
    std::string value_mark;
    const std::string line = help.substr(begin, end - begin);
    if (!RE2::PartialMatch(line, option_line, &letter, &name, &first_ending, &second_ending, &value_mark) ||
        read.lists(name)) {
      descriptions[last_name].emplace_back(trim(line));
      continue;
    }
    last_name = name;
    const Takes takes = value_mark.empty() && !grammar.has_no_flags ? Takes::nothing : Takes::value;
    read.row_for(name + first_ending).takes = takes;
    if (!second_ending.empty()) read.row_for(name + second_ending).takes = takes;
    if (letter.empty()) continue;
    for (OptionSpec& row : read.options) {
      if (row.letter == letter[0]) row.letter = '\0';
    }
    read.row_for(name).letter = letter[0];
  }
  for (OptionSpec& row : read.options) {
    if (row.takes == Takes::value) row.choices = choices_in(descriptions[row.name]);
  }
  read.is_complete = true;
  return read.listed_names().size() < kFewestOptions ? grammar : read;
}

}  // namespace metric_bisect
