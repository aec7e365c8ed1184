#include "profilers/slips.h"

#include <re2/re2.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "base/installation.h"
#include "command_line/option_values.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostSlips = 50;

bool may_be_a_program(const std::string& word) {
  std::error_code ignored;
  return !find_program(word).empty() || std::filesystem::is_regular_file(word, ignored);
}

class SlipFinder {
 public:
  SlipFinder(const Grammar& grammar, TypedCommand& command,
             std::function<bool(const TypedCommand&)> is_refused)
      : grammar_(grammar), command_(command), is_refused_(std::move(is_refused)) {}

  // Mends the first. The command must then be read again.
  std::optional<Edit> mend_one() {
    for (TypedOption& option : command_.options) {
      for (const auto mend : {&SlipFinder::single_dash, &SlipFinder::equals_sign, &SlipFinder::missing_value,
                              &SlipFinder::misspelt_list}) {
        if (auto slip = (this->*mend)(option)) return slip;
      }
    }
    if (command_.program.size() > 1) {
      for (const auto mend :
           {&SlipFinder::value_of_flag, &SlipFinder::stray_characters, &SlipFinder::split_value}) {
        if (auto slip = (this->*mend)()) return slip;
      }
    }
    return misspelt_item();
  }

 private:
  static Edit replaced(const std::string& typed, const std::string& meant, const Message& cause) {
    return edit_for_slip(
        typed,
        meant.empty() ? say("Leave out `{}`.", private_text(typed)) : say("Use `{}`.", private_text(meant)),
        cause);
  }

  std::string take_first_word() {
    std::string word = command_.program.front();
    command_.program.erase(command_.program.begin());
    return word;
  }

  std::optional<Edit> single_dash(TypedOption& option) {
    const std::string typed = option.words[0];
    if (typed.starts_with("--") || typed.size() < 4 || !grammar_.lists(typed.substr(1, typed.find('=') - 1)))
      return std::nullopt;
    option.words[0] = "-" + typed;
    return replaced(typed, option.words[0], say("An option's long name takes two dashes."));
  }

  // A file may well have a name that starts with the sign, so that command works.
  std::optional<Edit> equals_sign(TypedOption& option) {
    const std::string typed = option.words[0];
    if (!grammar_.keeps_equals_sign || typed.find('=') != 2 || option.value.empty() ||
        !grammar_.lists(option.name) || grammar_.has_role(option.name, Role::names_a_file))
      return std::nullopt;
    option.words = {typed.substr(0, 2), option.value};
    return replaced(
        typed, option.text(),
        say("After an option of one letter, the profiler takes the equals sign for a part of the value."));
  }

  // Otherwise the command would seem to ask for the profiler's default metrics.
  std::optional<Edit> misspelt_list(TypedOption& option) {
    const Edits edits =
        grammar_.lists(option.name) ? Edits{} : respellings(grammar_, {.options = {option}}, option);
    const std::vector<TypedOption> meant =
        edits.empty() ? std::vector<TypedOption>{} : edits.front().recipe.command.value().options;
    if (meant.empty() || !grammar_.has_role(meant.front().name, Role::measures)) return std::nullopt;
    TypedCommand alone = command_;
    alone.options = {option};
    if (!is_refused_(alone)) return std::nullopt;
    const std::string typed = std::exchange(option, meant.front()).text();
    return edit_for_slip(typed, edits.front().changes.front(), edits.front().proves.front().cause.front());
  }

  // An option that is only on or off looks like a flag.
  std::optional<Edit> missing_value(TypedOption& option) {
    const Strings choices = grammar_.option(option.name).choices;
    const bool is_a_switch = !choices.empty() && std::all_of(choices.begin(), choices.end(), as_boolean_word);
    const bool took_another_word = option.words.size() == 2 && !as_boolean(option.value) &&
                                   (option.value.starts_with('-') || may_be_a_program(option.value));
    const bool has_none =
        option.value.empty() && !contains(option.words[0], "=") && !command_.program.empty();
    if (!is_a_switch || grammar_.option(option.name).takes != Takes::value ||
        (!took_another_word && !has_none))
      return std::nullopt;
    const std::string name = option.words[0];
    const std::string on = spelling_of_boolean(true, choices);
    option.words.insert(option.words.begin() + 1, on);
    return replaced(name, name + " " + on,
                    say("{} needs a value, so the profiler takes the next word for that.", name));
  }

  static bool as_boolean_word(const std::string& word) { return as_boolean(word).has_value(); }

  std::optional<Edit> value_of_flag() {
    const std::optional<bool> value = as_boolean(command_.program.front());
    if (!value || command_.options.empty() || !grammar_.is_flag(command_.options.back().name))
      return std::nullopt;
    // `true` and `yes` are programs too, so the rest has to be a command by itself.
    if (!command_.program[1].starts_with('-') && !may_be_a_program(command_.program[1])) return std::nullopt;
    const std::string flag = command_.options.back().text();
    const std::string word = take_first_word();
    if (!*value) command_.options.pop_back();
    return replaced(flag + " " + word, *value ? flag : "",
                    say("{} takes no value, so the profiler takes `{}` for the program.", flag, word));
  }

  // A web page turns two dashes into a long one, and a backslash with a space after it joins that space to a
  // word.
  std::optional<Edit> stray_characters() {
    static const RE2 option_word(R"([\s\x{a0}]*[-\x{2010}-\x{2015}\x{2212}]+(([\w-]+).*))");
    const std::string typed = command_.program.front();
    std::string meant(trim(typed));
    std::string name;
    if (std::string rest; RE2::FullMatch(typed, option_word, &rest, &name))
      meant = (name.size() == 1 ? "-" : "--") + rest;
    if (meant == "\\") meant.clear();
    if (meant == typed || may_be_a_program(typed)) return std::nullopt;
    take_first_word();
    if (!meant.empty()) command_.program.insert(command_.program.begin(), meant);
    return replaced(typed, meant,
                    say("`{}` has a stray space, a backslash or a dash that is not a hyphen, so the profiler "
                        "takes it for the program.",
                        private_text(typed)));
  }

  // What goes between the option's value and this word, if the word is a part of that value.
  std::optional<std::string> joint_for(const TypedOption& option, const std::string& value,
                                       const std::string& word) const {
    if (word.starts_with('-') || may_be_a_program(word)) return std::nullopt;
    if (value.empty() || value.ends_with(',') || word.starts_with(',')) return "";
    const bool is_one_more = option.name == "metrics" ? contains(word, "__")
                                                      : contains(grammar_.option(option.name).choices, word);
    return is_one_more && grammar_.has_role(option.name, Role::measures) ? std::optional<std::string>(",")
                                                                         : std::nullopt;
  }

  std::optional<Edit> split_value() {
    if (command_.options.empty() || grammar_.is_flag(command_.options.back().name)) return std::nullopt;
    TypedOption& option = command_.options.back();
    const std::string first_word = command_.program.front();
    std::string typed = option.text();
    std::string value = option.value.starts_with('=') ? option.value.substr(1) : option.value;
    while (command_.program.size() > 1) {
      const std::optional<std::string> joint = joint_for(option, value, command_.program.front());
      if (!joint) break;
      typed += " " + command_.program.front();
      value += *joint + take_first_word();
    }
    if (typed == option.text()) return std::nullopt;
    const Strings values = grammar_.option(option.name).takes_one_value ? split(value, ",") : Strings{value};
    Strings words;
    for (const auto& each : values) append(words, with_value(option, each).words);
    option.words = words;
    return replaced(typed, option.text(),
                    say("A space ends the value of --{}, so the profiler takes `{}` for the program.",
                        option.name, private_text(first_word)));
  }

  std::optional<Edit> misspelt_item() {
    for (const TypedOption& option : command_.options) {
      const std::optional<Edit> edit = grammar_.has_role(option.name, Role::measures)
                                           ? with_meant_value(grammar_, command_, option)
                                           : std::nullopt;
      if (!edit || edit->basis == Basis::guess) continue;
      TypedCommand alone = command_;
      alone.options = {option};
      if (!grammar_.option(option.name).has_no_other_choice && !is_refused_(alone)) continue;
      Edit slip = edit_for_slip(option.text(), edit->changes.front(), edit->proves.front().cause.front());
      command_ = edit->recipe.command.value();
      return slip;
    }
    return std::nullopt;
  }

  const Grammar& grammar_;
  TypedCommand& command_;
  std::function<bool(const TypedCommand&)> is_refused_;
};

}  // namespace

Edit edit_for_slip(const std::string& typed, const Message& change, const Message& cause) {
  return {.changes = {change},
          .proves = {{.category = Category::setup,
                      .signature = {kSlipInCommand},
                      .message = "the command does not say what was meant",
                      .cause = {cause},
                      .fixes = {change},
                      .detail = BadOptions{{typed}}}}};
}

Edits mend_slips(const Grammar& grammar, TypedCommand& command,
                 const std::function<bool(const TypedCommand&)>& is_refused) {
  Edits slips;
  while (slips.size() < kMostSlips) {
    std::optional<Edit> slip = SlipFinder(grammar, command, is_refused).mend_one();
    if (!slip) break;
    slips.push_back(std::move(*slip));
    command = parse_command(grammar, command.words(), command.wrapper.size());
  }
  return slips;
}

}  // namespace metric_bisect
