#include "profilers/correction.h"

namespace metric_bisect {

std::string likely_meant(std::string_view word, const Strings& candidates) {
  constexpr std::size_t kLettersPerSlip = 4;
  std::string best = nearest(word, candidates);
  if (edit_distance(lower(word), lower(best)) > std::max<std::size_t>(word.size() / kLettersPerSlip, 2))
    best.clear();
  return best;
}

Argument listed_names(const Strings& names) {
  constexpr std::size_t kNamesShown = 6;
  return private_text(abbreviate(names, kNamesShown));
}

Correction changed_to(const TypedCommand& command, const TypedOption& option, const std::string& value,
                      Messages cause) {
  const TypedOption changed = with_value(option, value);
  return {command.with_replaced(option, {changed}), say(Say::use_option, private_text(changed.text())),
          std::move(cause)};
}

Corrections respellings(const Grammar& grammar, const TypedCommand& command, const TypedOption& option) {
  const auto respelt = [&](const TypedOption& changed, const Message& cause) {
    return Corrections{{command.with_replaced(option, {changed}),
                        say(Say::use_option, private_text(changed.text())),
                        {cause}}};
  };
  const auto with_old_value = [&](const std::string& name) {
    return option.value.empty() ? make_flag(name) : make_option(name, option.value);
  };
  if (grammar.lists(option.name)) {
    const bool has_equals_sign = option.words.size() == 1 && !option.value.empty();
    if (!grammar.is_strict || !has_equals_sign) return {};
    return respelt(with_old_value(option.name), say(Say::no_equals_sign));
  }

  const Message unknown = say(Say::no_such_option, private_text(option.words[0]));
  if (const auto renamed = grammar.renamed.find(option.name); renamed != grammar.renamed.end()) {
    // The new name, and what goes in front of the old value.
    const Strings& now = renamed->second;
    return respelt(now.size() == 1 ? with_old_value(now[0]) : make_option(now[0], now[1] + option.value),
                   unknown);
  }
  const std::string meant = likely_meant(option.name, option.value.empty() ? grammar.flags : grammar.valued);
  return meant.empty() ? Corrections{} : respelt(with_old_value(meant), unknown);
}

}  // namespace metric_bisect
