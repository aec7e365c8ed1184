#include "cli/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";
constexpr double kSecondsBetweenLoggedLines = 10;
std::atomic<bool> showing_progress{false};

// A line that wrapped could not be cleared.
void show_until_cleared(const std::string& line) {
  showing_progress = true;
  std::fputs((kClearLine + printable(line).substr(0, screen_of(STDERR_FILENO).width - 1)).c_str(), stderr);
}

}  // namespace

Screen screen_of(int stream) {
  constexpr std::int64_t kNarrowest = 40;
  Screen screen;
  const bool is_terminal = isatty(stream) != 0;
  winsize size{};
  std::int64_t columns = is_terminal && ioctl(stream, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
  columns = parse_integer(environment_variable("COLUMNS")).value_or(columns);
  // Longer lines than the default are hard to read, however wide the terminal is.
  if (columns > 0)
    screen.width = std::min(screen.width, static_cast<std::size_t>(std::max(columns, kNarrowest)));
  screen.has_colour =
      is_terminal && environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
  return screen;
}

void tell(std::string_view message) {
  clear_progress();
  const std::string text = printable(message);
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    const std::string line = text.substr(start, end - start);
    // An indented line is a command, and a log is easier to search with its lines whole.
    const bool wraps = is_terminal && !line.starts_with(' ');
    std::fputs(((wraps ? wrapped(line, 0, screen_of(STDERR_FILENO).width) : line) + "\n").c_str(), stderr);
    start = end + 1;
  }
}

void show_progress(const Progress& progress) {
  if (isatty(STDERR_FILENO) == 0) return;
  const std::string what =
      progress.control ? to_text(*progress.control) : std::string(kStageNames.of(progress.stage));
  const std::string size = progress.metrics == 0 ? "" : ", " + count_of(progress.metrics, "metric");
  show_until_cleared(fmt::format("probe {}: {}{}", progress.finished + 1, what, size));
}

void tell_of_probe(std::size_t id, Step step, const ProbeRecord& probe) {
  const std::string what = probe.control ? to_text(*probe.control) : std::string(kStageNames.of(probe.stage));
  tell(fmt::format("probe {} [{}] {}, {}: {}", id, kStepNames.of(step), what,
                   count_of(probe.set.size() + probe.others.size(), "metric"), describe(probe.outcome)));
}

void show_collect_progress(const CollectStatus& status) {
  std::string line = fmt::format("run {} of {}", status.run, status.runs);
  if (status.launches_done > 0) {
    line += status.launches ? fmt::format(": {} of {}", with_commas(status.launches_done),
                                          count_of(*status.launches, "launch"))
                            : ": " + count_of(status.launches_done, "launch");
  }
  line += fmt::format(", {} spent", duration_of(status.seconds));
  if (status.seconds_left) line += fmt::format(", about {} left", duration_of(*status.seconds_left));

  if (isatty(STDERR_FILENO) != 0) {
    show_until_cleared(line);
    return;
  }
  // A batch job's log gets a line now and then. The caller holds a lock.
  static double last_logged = 0;
  if (status.seconds - last_logged < std::max(kSecondsBetweenLoggedLines, last_logged / 4)) return;
  last_logged = status.seconds;
  tell(line);
}

void show_program_output(int stream, std::string_view bytes) {
  clear_progress();
  // A reader that has gone is no reason to lose the table.
  try {
    write_all(stream, bytes, "the program's output");
  } catch (const UserError&) {
    return;
  }
}

void clear_progress() {
  if (showing_progress.exchange(false)) std::fputs(kClearLine, stderr);
}

}  // namespace metric_bisect
