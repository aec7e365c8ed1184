#include "command_line/option_values.h"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>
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

// Words that differ in a digit or in one changed letter may well be two things.
bool is_plain_slip(std::string_view typed, std::string_view meant) {
  const auto bare = [](std::string_view name) {
    return replace_all(replace_all(lower(name), "_", ""), "/", "");
  };
  std::string shorter = bare(typed);
  std::string longer = bare(meant);
  if (shorter.size() > longer.size()) std::swap(shorter, longer);
  const auto at = static_cast<std::size_t>(
      std::mismatch(shorter.begin(), shorter.end(), longer.begin()).first - shorter.begin());
  if (shorter == longer) return true;
  if (std::isdigit(static_cast<unsigned char>(longer[at])) != 0) return false;
  if (shorter.size() < longer.size()) return longer.erase(at, 1) == shorter;
  if (at + 1 < longer.size()) std::swap(longer[at], longer[at + 1]);
  return longer == shorter;
}

struct MeantValue {
  std::string text;
  bool is_sure = true;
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

std::string likely_meant(std::string_view word, const Strings& candidates) {
  constexpr std::size_t kLettersPerSlip = 4;
  // Two swapped letters are one slip, though they count as two changes.
  const auto plain = std::find_if(candidates.begin(), candidates.end(),
                                  [&](const std::string& each) { return is_plain_slip(word, each); });
  if (plain != candidates.end() && !contains(candidates, word)) return *plain;
  std::string best = nearest(word, candidates);
  if (edit_distance(lower(word), lower(best)) > std::max<std::size_t>(word.size() / kLettersPerSlip, 2))
    best.clear();
  return best;
}

std::optional<MeantValues> meant_values(const std::string& typed, const Strings& choices) {
  MeantValues all;
  for (const auto& part : split(typed, ",")) {
    const MeantValue meant = meant_value(part, choices);
    if (meant.text.empty()) return std::nullopt;
    all.values.push_back(meant.text);
    all.are_sure = all.are_sure && meant.is_sure;
  }
  return all;
}

}  // namespace metric_bisect
