#include "command_line/grammar.h"

#include <re2/re2.h>

#include <algorithm>

#include "command_line/option_values.h"

namespace metric_bisect {

bool has_role(const Strings& role, const std::string& name) {
  return std::any_of(role.begin(), role.end(), [&](const std::string& member) {
    return member.ends_with('-') ? name.starts_with(member) : name == member;
  });
}

Grammar with_options_from_help(const Grammar& grammar, const std::string& help) {
  constexpr std::size_t kFewestOptions = 15;
  // ncu has "  -k [ --kernel-name ] arg", nvprof "  -m,  --metrics <names>" and nsys "\t-t, --trace=". An
  // option that a description mentions is indented further.
  static const RE2 option_line(
      R"(^(?:\t| {2,7})(?:\(\w+\) )?(?:-(\w)(?:, +| \[ ))?--([a-z][\w-]*)(?:\[(\w+)\|(\w+)\])?(?: \])?(=| arg| <| \[=arg)?)");
  Grammar read = grammar;
  read.flags.clear();
  read.valued.clear();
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
    Strings& list = value_mark.empty() ? read.flags : read.valued;
    list.push_back(name + first_ending);
    if (!second_ending.empty()) list.push_back(name + second_ending);
    if (!letter.empty()) read.short_names[letter[0]] = name;
  }
  for (const auto& name : read.valued) read.choices[name] = choices_in(descriptions[name]);
  read.is_complete = true;
  return read.flags.size() + read.valued.size() < kFewestOptions ? grammar : read;
}

}  // namespace metric_bisect
