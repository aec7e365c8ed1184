#include "cli/help.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/installation.h"
#include "cli/terminal.h"

namespace metric_bisect {
namespace {

constexpr const char* kManualOpening = R"(.TH METRIC-BISECT 1 "" "metric-bisect {}" "User Commands"
.SH NAME
metric-bisect \- find why an NVIDIA profiler fails, and get the data anyway
.SH SYNOPSIS
.B metric-bisect
.I COMMAND
.RI [ OPTIONS ]
.RB [ \-\-
.IR "APP ARGS" ...]
.SH DESCRIPTION
metric-bisect runs a failing profiler command again with parts of it left out, until it knows which option, kernel
or metrics are at fault. Each such run is called a probe. It then names the cause, and gives a corrected command
that it has tested.
.SH COMMANDS
)";

constexpr const char* kManualClosing = R"(.SH EXIT STATUS
.TP
.B 0
The command reached its answer. A diagnosed fault is an answer.
.TP
.B 1
check failed, doctor found a blocker, some data could not be collected, port lost a metric, a rule's example
failed, or a log has an unknown error.
.TP
.B 2
The usage or the input is wrong, or the output cannot be written.
.TP
.B 3
The run was inconclusive or interrupted. The partial report is still written.
.TP
.B 70
There was an internal error.
.SH ENVIRONMENT
.TP
.B NO_COLOR
turns colour off.
.TP
.B COLUMNS
is the width of the text, in place of the terminal's.
.SH FILES
.TP
.I ~/.config/metric-bisect/rules/*.toml
holds your own rules. XDG_CONFIG_HOME replaces ~/.config.
.SH SEE ALSO
The manual is in share/doc/metric-bisect, and the JSON Schemas are in share/metric-bisect/schemas.
)";

std::string synopsis_of(const OptionHelp& option) {
  return std::string(trim(fmt::format("--{} {}", option.name, option.value_name)));
}

std::string as_text(const CommandHelp& command) {
  const std::size_t width = screen_of(STDOUT_FILENO).width;
  std::size_t longest = 0;
  for (const OptionHelp& option : command.options) longest = std::max(longest, synopsis_of(option).size());
  std::string text = fmt::format("Usage: metric-bisect {}\n\n{}\n\nOptions:\n", command.usage,
                                 wrapped(replace_all(command.purpose, "\n", " "), 0, width));
  for (const OptionHelp& option : command.options)
    text += fmt::format("  {:{}}  {}\n", synopsis_of(option), longest,
                        wrapped(option.purpose, longest + 4, width));
  return text +
         fmt::format("\nExamples:\n  metric-bisect {}\n", join(command.examples, "\n  metric-bisect "));
}

// The leading \& keeps a line from being read as a request.
std::string roff_line(const std::string& text) {
  return "\\&" + replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "\n", " ") + "\n";
}

std::string as_manual(const CommandHelp& command) {
  std::string page = fmt::format(".SS {}\n.B metric-bisect\n{}.PP\n{}", split(command.usage, " ").front(),
                                 roff_line(command.usage), roff_line(command.purpose));
  for (const OptionHelp& option : command.options)
    page += ".TP\n.B " + roff_line(synopsis_of(option)) + roff_line(option.purpose);
  page += ".PP\n.nf\n";
  for (const auto& example : command.examples) page += roff_line("metric-bisect " + example);
  return page + ".fi\n";
}

// A line for each option: its name, the name of its value, its choices and its purpose, with semicolons
// between.
std::string as_completion_table(const CommandHelp& command) {
  std::string table;
  for (const OptionHelp& option : command.options)
    table += fmt::format("--{};{};{};{}\n", option.name, option.value_name, join(option.choices, " "),
                         option.purpose);
  return table;
}

}  // namespace

std::string format_help(const CommandHelp& command, HelpForm form) {
  if (form == HelpForm::manual) return as_manual(command);
  return form == HelpForm::completion ? as_completion_table(command) : as_text(command);
}

std::string manual_opening() { return fmt::format(kManualOpening, product_version()); }

std::string manual_closing() { return kManualClosing; }

}  // namespace metric_bisect
