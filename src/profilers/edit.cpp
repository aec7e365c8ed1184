#include "profilers/edit.h"

#include <algorithm>
#include <cctype>

#include "command_line/option_values.h"

namespace metric_bisect {

std::string likely_meant(std::string_view word, const Strings& candidates) {
  constexpr std::size_t kLettersPerSlip = 4;
  std::string best = nearest(word, candidates);
  if (edit_distance(lower(word), lower(best)) > std::max<std::size_t>(word.size() / kLettersPerSlip, 2))
    best.clear();
  return best;
}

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

Correction Correction::as_the_same(bool is_so) const {
  Correction changed = *this;
  changed.asks_for_the_same = is_so;
  return changed;
}

Correction Correction::as_guess() const {
  Correction changed = as_the_same();
  changed.is_guess = true;
  return changed;
}

Argument listed_names(const Strings& names) {
  constexpr std::size_t kNamesShown = 6;
  return private_text(abbreviate(names, kNamesShown));
}

Correction changed_to(const TypedCommand& command, const TypedOption& option, const std::string& value,
                      Messages cause) {
  const TypedOption changed = with_value(option, value);
  return {command.with_replaced(option, {changed}), say("Use `{}`.", private_text(changed.text())),
          std::move(cause)};
}

Corrections respellings(const Grammar& grammar, const TypedCommand& command, const TypedOption& option) {
  const auto respelt = [&](const TypedOption& changed, const Message& cause) {
    return Corrections{{command.with_replaced(option, {changed}),
                        say("Use `{}`.", private_text(changed.text())),
                        {cause},
                        {},
                        true}};
  };
  const auto with_old_value = [&](const std::string& name) {
    return option.value.empty() ? make_flag(name) : make_option(name, option.value);
  };
  if (grammar.lists(option.name)) {
    const bool has_equals_sign = option.words.size() == 1 && !option.value.empty();
    if (has_equals_sign && grammar.is_flag(option.name) && as_boolean(option.value) == true)
      return respelt(make_flag(option.name), say("--{} takes no value.", option.name));
    if (!grammar.is_strict || !has_equals_sign) return {};
    return respelt(with_old_value(option.name),
                   say("This profiler takes an option's value after a space, and not after an equals sign."));
  }

  const Message unknown = say("This profiler has no option {}.", private_text(option.words[0]));
  for (const OptionSpec& row : grammar.options) {
    for (const OtherName& other : row.other_names) {
      if (other.name != option.name) continue;
      const std::string value = other.value_prefix + option.value;
      return respelt(value.empty() ? make_flag(row.name) : make_option(row.name, value), unknown);
    }
  }
  Strings candidates = grammar.listed_names();
  std::erase_if(candidates,
                [&](const std::string& name) { return grammar.is_flag(name) != option.value.empty(); });
  const std::string meant = likely_meant(option.name, candidates);
  return meant.empty() ? Corrections{} : respelt(with_old_value(meant), unknown);
}

}  // namespace metric_bisect
