#include "cli/options.h"

#include <fmt/format.h>

#include <boost/program_options/parsers.hpp>

#include "base/error.h"
#include "base/files.h"
#include "tables/quantity.h"

namespace metric_bisect {

namespace po = boost::program_options;

namespace {

const OptionHelp* find_option(const CommandHelp& command, const std::string& spelling) {
  for (const OptionHelp& option : command.options) {
    if ("--" + option.name == spelling) return &option;
  }
  return nullptr;
}

}  // namespace

Options::Options(std::string usage, std::string purpose, Strings examples)
    : help_{std::move(usage), std::move(purpose), std::move(examples), {{"help", "", "show this help"}}} {
  description_.add_options()("help,h", "");
}

void Options::add_flag(const char* name, const char* help) {
  help_.options.push_back({name, "", help});
  description_.add_options()(name, "");
}

void Options::add_value(const char* name, const char* value_name, const char* help) {
  add_choice(name, value_name, help, {});
}

void Options::add_choice(const char* name, const char* value_name, const char* help, Strings choices) {
  help_.options.push_back({name, value_name, help, std::move(choices)});
  description_.add_options()(name, po::value<std::string>());
}

void Options::add_repeatable(const char* name, const char* value_name, const char* help) {
  help_.options.push_back({name, value_name, help});
  description_.add_options()(name, po::value<Strings>());
}

// In `diagnose ncu --set full ./app`, ncu's options would be taken for ours.
void Options::refuse_program_without_dashes(const Arguments& arguments) const {
  const Strings& words = arguments.options;
  if (!takes_program_ || !arguments.program.empty()) return;
  bool wants_report = takes_operands_;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--help" || *word == "-h") return;
    if (word->starts_with('-')) {
      const OptionHelp* option = find_option(help_, word->substr(0, word->find('=')));
      if (option == nullptr) return;
      if (option->name == "metrics") wants_report = false;
      if (!option->value_name.empty() && !contains(*word, "=") && word + 1 != words.end()) ++word;
    } else if (wants_report || word->ends_with(".json")) {
      wants_report = false;
    } else {
      Strings corrected{"metric-bisect", arguments.command};
      corrected.insert(corrected.end(), words.begin(), word);
      corrected.emplace_back("--");
      corrected.insert(corrected.end(), word, words.end());
      throw UserError(
          fmt::format("unexpected argument '{}'. A list with spaces needs quotes round it. Put -- before a "
                      "program:\n  {}",
                      clip(*word, 100), shell_join(corrected)));
    }
  }
}

bool Options::parse(const Arguments& arguments) {
  refuse_program_without_dashes(arguments);
  const std::string see_help = fmt::format("See metric-bisect {} --help.", arguments.command);
  try {
    // No abbreviations: a later option could make a script's ambiguous.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    const po::parsed_options parsed =
        po::command_line_parser(arguments.options).options(description_).style(style).run();
    po::store(parsed, values_);
    operands_ = po::collect_unrecognized(parsed.options, po::include_positional);
  } catch (const po::unknown_option& error) {
    Strings names;
    for (const auto& option : description_.options()) names.push_back("--" + option->long_name());
    throw UserError(fmt::format("{}. Did you mean {}? {}", error.what(),
                                nearest(clip(error.get_option_name(), 60), names), see_help));
  } catch (const po::error& error) {
    throw UserError(fmt::format("{}. {}", error.what(), see_help));
  }
  if (has("help")) {
    write_stdout(format_help(help_, arguments.help_form));
    return false;
  }
  if (!takes_operands_ && !operands_.empty()) {
    throw UserError(fmt::format(
        "unexpected argument '{}'. {}{}", clip(operands_[0], 100),
        takes_program_ ? "Put -- before a program, and quotes round a list with spaces. " : "", see_help));
  }
  if (!takes_program_ && !takes_operands_ && !arguments.program.empty())
    throw UserError(fmt::format("{} takes no program. {}", arguments.command, see_help));
  if (!takes_program_) append(operands_, arguments.program);
  return true;
}

std::string Options::text(const char* name) const {
  if (!has(name)) return {};
  if (values_[name].as<std::string>().empty())
    throw UserError(fmt::format("--{} is empty. Give it a value, or leave it out.", name));
  return values_[name].as<std::string>();
}

Strings Options::texts(const char* name) const { return has(name) ? values_[name].as<Strings>() : Strings{}; }

std::optional<std::int64_t> Options::count(const char* name, std::int64_t most) const {
  if (!has(name)) return std::nullopt;
  const auto number = parse_integer(text(name));
  if (!number || *number < 1 || *number > most)
    throw UserError(fmt::format("--{} takes a whole number from 1 to {}, not '{}'.", name, most, text(name)));
  return number;
}

std::optional<double> Options::seconds(const char* name) const {
  if (!has(name)) return std::nullopt;
  const auto number = to_number(text(name));
  if (!number || *number <= 0)
    throw UserError(fmt::format("--{} takes a number of seconds above 0, not '{}'.", name, text(name)));
  return number;
}

std::string Options::choice(const char* name) const {
  const OptionHelp* option = find_option(help_, std::string("--") + name);
  if (option == nullptr || option->choices.empty())
    broken_invariant("the option was added with its choices", __FILE__, __LINE__);
  const Strings& choices = option->choices;
  if (!has(name)) return choices.front();
  std::string chosen = lower(text(name));
  if (!contains(choices, chosen))
    throw UserError(
        fmt::format("--{} cannot be '{}'. Use one of: {}.", name, text(name), join(choices, ", ")));
  return chosen;
}

void Options::refuse_together(const char* first, const char* second) const {
  if (has(first) && has(second))
    throw UserError(fmt::format("--{} and --{} do not go together. Leave one out.", first, second));
}

}  // namespace metric_bisect
