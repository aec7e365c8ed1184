#include "cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

namespace metric_bisect {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";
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

void clear_progress() {
  if (showing_progress.exchange(false)) std::fputs(kClearLine, stderr);
}

}  // namespace metric_bisect
