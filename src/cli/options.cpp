#include "cli/options.h"

#include <fmt/format.h>

#include <boost/program_options/parsers.hpp>
#include <sstream>

#include "base/error.h"
#include "base/files.h"
#include "tables/quantity.h"

namespace metric_bisect {

namespace po = boost::program_options;

Options::Options(std::string usage, std::string purpose, Strings examples)
    : usage_(std::move(usage)),
      purpose_(std::move(purpose)),
      examples_(std::move(examples)),
      description_("Options", 100) {
  add_flag("help,h", "show this help");
}

void Options::add_flag(const char* name, const char* help) { description_.add_options()(name, help); }

void Options::add_value(const char* name, const char* value_name, const char* help) {
  description_.add_options()(name, po::value<std::string>()->value_name(value_name), help);
}

void Options::add_repeatable(const char* name, const char* value_name, const char* help) {
  description_.add_options()(name, po::value<Strings>()->value_name(value_name), help);
}

bool Options::parse(const Arguments& arguments) {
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
    std::ostringstream options;
    options << description_;
    write_stdout(fmt::format("Usage: metric-bisect {}\n\n{}\n\n{}\nExamples:\n  metric-bisect {}\n", usage_,
                             purpose_, options.str(), join(examples_, "\n  metric-bisect ")));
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

std::string Options::choice(const char* name, const Strings& choices) const {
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
