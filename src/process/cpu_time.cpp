#include "process/cpu_time.h"

#include <unistd.h>

#include <filesystem>
#include <map>

#include "base/files.h"
#include "base/strings.h"

namespace metric_bisect {

double cpu_seconds_under(pid_t root) {
  // Places in /proc/PID/stat, counted from the field after the name.
  constexpr std::size_t kParent = 1;
  constexpr std::size_t kFirstTime = 11;
  constexpr std::size_t kLastTime = 14;

  std::multimap<std::int64_t, std::int64_t> children;
  std::map<std::int64_t, std::int64_t> ticks;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const auto process = parse_integer(entry->path().filename().string());
    if (!process) continue;
    const std::string stat = read_if_present(entry->path() / "stat");
    const auto fields = split_views(std::string_view(stat).substr(stat.rfind(')') + 1), " ");
    if (fields.size() <= kLastTime) continue;
    children.emplace(parse_integer(fields[kParent]).value_or(0), *process);
    for (std::size_t field = kFirstTime; field <= kLastTime; ++field)
      ticks[*process] += parse_integer(fields[field]).value_or(0);
  }

  // The guard's two processes are ours, and looking for workers keeps them busy.
  ticks[root] = 0;
  for (auto [inner, end] = children.equal_range(root); inner != end; ++inner) ticks[inner->second] = 0;
  std::int64_t total = 0;
  for (std::vector<std::int64_t> open{root}; !open.empty();) {
    const std::int64_t process = open.back();
    open.pop_back();
    total += ticks[process];
    while (auto child = children.extract(process)) open.push_back(child.mapped());
  }
  return static_cast<double>(total) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace metric_bisect
