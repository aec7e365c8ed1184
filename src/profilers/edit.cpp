#include "profilers/edit.h"

#include <algorithm>

#include "command_line/option_values.h"

namespace metric_bisect {
namespace {

Edit with_option_replaced(const TypedCommand& command, const TypedOption& option,
                          const std::vector<TypedOption>& replacements, const Messages& cause) {
  const std::string text = join(TypedCommand{.options = replacements}.option_words(), " ");
  return edit_to(command.with_replaced(option, replacements), say("Use `{}`.", private_text(text)), cause);
}

TypedOption option_named(const std::string& name, const std::string& value) {
  return value.empty() ? make_flag(name) : make_option(name, value);
}

bool is_a_negation(const std::string& name) {
  return name.starts_with("no-") || name.starts_with("disable-");
}

// Empty if there is none that a guess may put in.
std::string guessed_name(const Grammar& grammar, const TypedOption& option) {
  Strings candidates = grammar.listed_names();
  std::erase_if(candidates, [&](const std::string& name) {
    const OptionSpec& row = grammar.option(name);
    // One letter is near to too many names.
    const bool is_another_letter =
        option.name.size() == 1 && lower(std::string{row.letter}) != lower(option.name);
    return grammar.is_flag(name) != option.value.empty() || is_another_letter ||
           (row.has_no_other_choice && !meant_values(option.value, row.choices));
  });
  std::string meant = option.name.size() == 1 && candidates.size() == 1
                          ? candidates.front()
                          : likely_meant(option.name, candidates);
  // As --skip for --launch-skip.
  std::erase_if(candidates, [&](const std::string& name) { return !name.ends_with('-' + option.name); });
  if (meant.empty() && candidates.size() == 1) meant = candidates.front();
  return grammar.is_harmless(meant) && is_a_negation(meant) == is_a_negation(option.name) ? meant : "";
}

}  // namespace

Edit edit_to(const TypedCommand& command, const Message& change, const Messages& cause,
             const Messages& losses) {
  return {.recipe = {.command = command},
          .changes = {change},
          .proves = {{.cause = cause, .fixes = {change}}},
          .losses = losses};
}

Edit with_option_changed(const TypedCommand& command, const TypedOption& option, const std::string& value,
                         const Messages& cause) {
  return with_option_replaced(command, option, {with_value(option, value)}, cause);
}

Edit with_option_left_out(const TypedCommand& command, const TypedOption& option, const Messages& cause) {
  return edit_to(command.with_replaced(option, {}), say("Leave out `{}`.", private_text(option.text())),
                 cause);
}

Edit as_guess(Edit edit) {
  edit.basis = Basis::guess;
  return edit;
}

Edits respellings(const Grammar& grammar, const TypedCommand& command, const TypedOption& option) {
  const auto spelt_as = [&](const std::string& name, const std::string& value, const Message& cause) {
    return Edits{with_option_replaced(command, option, {option_named(name, value)}, {cause})};
  };
  if (grammar.lists(option.name)) {
    const bool has_equals_sign = option.words.size() == 1 && !option.value.empty();
    if (has_equals_sign && grammar.is_flag(option.name) && as_boolean(option.value) == true)
      return spelt_as(option.name, "", say("--{} takes no value.", option.name));
    if (!grammar.is_strict || !has_equals_sign || grammar.is_flag(option.name)) return {};
    return spelt_as(
        option.name, option.value,
        say("This profiler takes an option's value after a space, and not after an equals sign."));
  }
  const Message unknown = say("This profiler has no option {}.", private_text(option.words[0]));
  for (const OptionSpec& row : grammar.options) {
    for (const OtherName& other : row.other_names) {
      if (other.name == option.name) return spelt_as(row.name, other.value_prefix + option.value, unknown);
    }
  }
  // Without the profiler's own help, the option may well exist.
  if (!grammar.is_complete && !grammar.is_strict) return {};
  if (const std::string meant = guessed_name(grammar, option); !meant.empty())
    return spelt_as(meant, option.value, unknown);
  return {with_option_left_out(command, option, {unknown})};
}

std::optional<Edit> with_meant_value(const Grammar& grammar, const TypedCommand& command,
                                     const TypedOption& option) {
  const OptionSpec& row = grammar.option(option.name);
  if (row.choices.empty() || contains(row.choices, option.value) || option.value.starts_with("regex:"))
    return std::nullopt;
  const std::optional<MeantValues> meant = meant_values(option.value, row.choices);
  if (!meant || (!meant->are_sure && grammar.has_role(option.name, Role::acts))) return std::nullopt;

  Messages cause{say("--{} does not take {}. It takes {}.", option.name, private_text(option.value),
                     listed_names(row.choices))};
  std::vector<TypedOption> replacements{with_value(option, join(meant->values, ","))};
  if (row.takes_one_value && meant->values.size() > 1) {
    cause = {say("--{} takes one name, and not a list.", option.name)};
    replacements.clear();
    for (const auto& value : meant->values) replacements.push_back(with_value(option, value));
  }
  if (replacements.front().value == option.value) return std::nullopt;
  Edit edit = with_option_replaced(command, option, replacements, cause);
  return meant->are_sure ? edit : as_guess(edit);
}

Argument listed_names(const Strings& names) {
  constexpr std::size_t kNamesShown = 6;
  return private_text(abbreviate(names, kNamesShown));
}

}  // namespace metric_bisect
