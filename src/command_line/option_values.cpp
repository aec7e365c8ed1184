#include "command_line/option_values.h"

#include <re2/re2.h>

#include <functional>
#include <numeric>

namespace metric_bisect {
namespace {

// nsys has a sentence, such as: Possible values are 'process-tree', 'system-wide' or 'none'.
Strings choices_in_sentence(const std::string& text) {
  std::string sentence;
  RE2::PartialMatch(text, R"(Possible values are:? (.*?)\.(?: |$))", &sentence);
  Strings choices;
  for (const auto& part : split(replace_all(replace_all(sentence, " or ", ","), " and ", ","), ",")) {
    if (std::string choice; RE2::FullMatch(part, R"('?(\w[\w-]*)'?)", &choice)) choices.push_back(choice);
  }
  return choices;
}

// ncu has a line for each, such as "kernel (default)", "raw: all collected metrics" or "on/off".
Strings choices_in_lines(const Strings& lines) {
  static const RE2 choice_line(R"(([a-z][a-z,/-]*)(?: \(default\)|: .*|(\.))?)");
  Strings choices;
  for (const auto& line : lines) {
    std::string words;
    std::string full_stop;
    // The last word of a sentence may have a line to itself too.
    if (RE2::FullMatch(line, choice_line, &words, &full_stop) && (full_stop.empty() || !choices.empty()))
      append(choices, split(words, "/"));
  }
  return choices;
}

struct MeantValue {
  std::string text;
  bool is_the_same = true;  // as what the user meant, beyond doubt
};

MeantValue meant_value(const std::string& typed, const Strings& choices) {
  if (contains(choices, typed)) return {typed};
  if (const std::optional<bool> value = as_boolean(typed)) return {spelling_of_boolean(*value, choices)};
  Strings longer = choices;
  std::erase_if(longer, [&](const std::string& choice) { return !lower(choice).starts_with(lower(typed)); });
  const std::string near = likely_meant(typed, choices);
  // A list of choices is short, and its words differ by more than a letter.
  const bool has_one_wrong_letter =
      typed.size() == near.size() && std::inner_product(typed.begin(), typed.end(), near.begin(), 0,
                                                        std::plus<>(), std::not_equal_to<>()) == 1;
  if (!near.empty() && (is_plain_slip(typed, near) || has_one_wrong_letter)) return {near};
  return longer.empty() ? MeantValue{near, false} : MeantValue{longer.front(), longer.size() == 1};
}

}  // namespace

Strings choices_in(const Strings& description) {
  Strings choices = choices_in_sentence(join(description, " "));
  if (choices.empty()) choices = choices_in_lines(description);
  return choices.size() < 2 ? Strings{} : choices;
}

std::optional<bool> as_boolean(std::string_view word) {
  if (contains(Strings{"true", "yes", "on", "1"}, lower(word))) return true;
  return contains(Strings{"false", "no", "off", "0"}, lower(word)) ? std::optional(false) : std::nullopt;
}

std::string spelling_of_boolean(bool value, const Strings& choices) {
  for (const auto& word :
       value ? Strings{"true", "yes", "on", "all"} : Strings{"false", "no", "off", "none"}) {
    if (contains(choices, word)) return word;
  }
  return {};
}

std::optional<Correction> with_meant_value(const Grammar& grammar, const TypedCommand& command,
                                           const TypedOption& option) {
  const Strings choices = grammar.option(option.name).choices;
  if (choices.empty() || contains(choices, option.value) || option.value.starts_with("regex:"))
    return std::nullopt;
  Strings values;
  bool is_the_same = true;
  for (const auto& typed : split(option.value, ",")) {
    const MeantValue meant = meant_value(typed, choices);
    if (meant.text.empty()) return std::nullopt;
    values.push_back(meant.text);
    is_the_same = is_the_same && meant.is_the_same;
  }
  if (join(values, ",") == option.value) return std::nullopt;
  return changed_to(command, option, join(values, ","),
                    {say("--{} does not take {}. It takes {}.", option.name, private_text(option.value),
                         listed_names(choices))})
      .as_the_same(is_the_same);
}

}  // namespace metric_bisect
