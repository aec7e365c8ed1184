#include "process/descendants.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "base/files.h"

namespace metric_bisect {
namespace {

// A profiler takes ten times as long to start.
constexpr std::chrono::milliseconds kPauseBetweenLooks{5};

struct SeenProcess {
  bool is_watched = false;
  std::string command_line;
};
using SeenProcesses = std::map<pid_t, SeenProcess>;

// Nothing if its parent has not been seen yet.
std::optional<SeenProcess> first_sight_of(pid_t process, const SeenProcesses& seen) {
  const std::string stat = read_if_present(fmt::format("/proc/{}/stat", process));
  const auto fields = split_views(std::string_view(stat).substr(stat.rfind(')') + 1), " ");
  const auto parent = static_cast<pid_t>(fields.size() > 1 ? parse_integer(fields[1]).value_or(0) : 0);
  if (parent == 0 || parent == getpid()) return SeenProcess{parent != 0};
  if (!seen.contains(parent)) return std::nullopt;
  std::error_code gone;
  return SeenProcess{
      seen.at(parent).is_watched &&
      !std::filesystem::equivalent(fmt::format("/proc/{}/exe", parent), "/proc/self/exe", gone)};
}

SeenProcesses look_at_processes(const SeenProcesses& before, const DescendantWatcher::Visitor& visit) {
  SeenProcesses seen;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const auto process = static_cast<pid_t>(parse_integer(entry->path().filename().string()).value_or(0));
    if (process == 0) continue;
    std::optional<SeenProcess> known =
        before.contains(process) ? before.at(process) : first_sight_of(process, seen);
    if (!known) known = first_sight_of(process, before);
    if (!known) continue;
    SeenProcess& now = seen[process] = *known;
    if (!now.is_watched) continue;
    now.command_line = read_if_present(entry->path() / "cmdline");
    std::error_code gone;
    // The program is asked for last, since a process that has gone has none.
    if (now.command_line != known->command_line && !now.command_line.empty() &&
        !std::filesystem::equivalent(entry->path() / "exe", "/proc/self/exe", gone) && !gone)
      visit(process, split_at_zeros(now.command_line));
  }
  return seen;
}

}  // namespace

DescendantWatcher::DescendantWatcher(const Visitor& visit)
    : thread_([visit](const std::stop_token& stop) {
        for (SeenProcesses seen; !stop.stop_requested(); std::this_thread::sleep_for(kPauseBetweenLooks))
          seen = look_at_processes(seen, visit);
      }) {}

}  // namespace metric_bisect
