#include "cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "report/messages.h"
#include "report/wording.h"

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
  const std::string what =
      progress.control ? to_text(*progress.control) : std::string(kStageNames.of(progress.stage));
  const std::string size = progress.metrics == 0 ? "" : ", " + count_of(progress.metrics, "metric");
  std::fputs(fmt::format("{}probe {}: {}{}", kClearLine, progress.finished + 1, what, size).c_str(), stderr);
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
