#include "cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

namespace metric_bisect {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";
constexpr double kSecondsBetweenLoggedLines = 10;
std::atomic<bool> showing_progress{false};

}  // namespace

void tell(std::string_view message) {
  clear_progress();
  std::fputs((printable(message) + "\n").c_str(), stderr);
}

void show_progress(const Progress& progress) {
  if (isatty(STDERR_FILENO) == 0) return;
  showing_progress = true;
  const std::string size = progress.metrics == 0 ? "" : ", " + count_of(progress.metrics, "metric");
  std::fputs(fmt::format("{}probe {}: {}{}", kClearLine, progress.finished + 1, progress.stage, size).c_str(),
             stderr);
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
    showing_progress = true;
    std::fputs((kClearLine + line).c_str(), stderr);
    return;
  }
  // A batch job's log gets a line now and then. The caller holds a lock.
  static double last_logged = 0;
  if (status.seconds - last_logged < std::max(kSecondsBetweenLoggedLines, last_logged / 4)) return;
  last_logged = status.seconds;
  tell(line);
}

void clear_progress() {
  if (showing_progress.exchange(false)) std::fputs(kClearLine, stderr);
}

}  // namespace metric_bisect
