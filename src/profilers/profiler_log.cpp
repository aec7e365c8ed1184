#include "profilers/profiler_log.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "model/kernel_name.h"

namespace metric_bisect {
namespace {

Strings logs_in(const std::string& folder) {
  Strings paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".log") paths.push_back(entry.path());
  }
  // By process id, which is the order in which they began.
  std::sort(paths.begin(), paths.end(),
            [](const auto& a, const auto& b) { return std::pair(a.size(), a) < std::pair(b.size(), b); });
  return paths;
}

// A table that is past a limit took hours to make, so the profiler's own files are not thrown away with it.
[[noreturn]] void keep_logs_and_refuse(const Strings& logs, const UserError& error) {
  Strings kept;
  for (const auto& log : logs) {
    const std::string copy = fresh_path("metric-bisect-profiler-output", ".csv");
    std::error_code failed;
    if (std::filesystem::copy_file(log, copy, failed)) kept.push_back(copy);
  }
  if (kept.empty()) throw error;
  throw UserError(fmt::format("{} The profiler's own output is in {}.", error.what(), join(kept, ", ")));
}

// The "3" of ncu.rank3-4711.log, or empty.
std::string rank_of_log(const std::string& path) {
  std::string rank;
  RE2::PartialMatch(path, R"(\.rank(\d+)-[^/]*$)", &rank);
  return rank;
}

}  // namespace

void Remarks::add(std::string_view line) {
  // Progress and warnings come for each launch, and the errors that matter come first or last.
  std::string& kept = start_.size() < kKeptBytes ? start_ : end_;
  if (line.starts_with('"') || line.starts_with(',')) return;
  kept.append(line).append(1, '\n');
  if (end_.size() > 2 * kKeptBytes) end_.erase(0, end_.find('\n', end_.size() - kKeptBytes));
}

std::optional<CsvReading> read_logs_in(const std::string& folder, const CsvOptions& options) {
  const Strings logs = logs_in(folder);
  ProfilerCsvReader reader(options);
  bool has_text = false;
  try {
    for (const auto& path : logs) {
      reader.set_rank(rank_of_log(path));
      stream_file(path, "profiler's log", limits::kCsvBytes, [&](std::string_view bytes) {
        has_text = has_text || !trim(bytes).empty();
        reader.feed(bytes);
      });
      reader.end_line();
    }
    return has_text ? std::optional(reader.finish().value_or(CsvReading{})) : std::nullopt;
  } catch (const UserError& error) {
    keep_logs_and_refuse(logs, error);
  }
}

std::uintmax_t bytes_in_folder(const std::string& folder) {
  std::uintmax_t bytes = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    std::error_code gone;
    const std::uintmax_t size = entry->file_size(gone);
    if (!gone) bytes += size;
  }
  return bytes;
}

std::vector<KernelSummary> kernels_seen(const Table& table, const std::string& remarks) {
  std::vector<KernelSummary> kernels;
  std::map<const std::string*, std::size_t> places;
  for (const Row& row : table.rows) {
    const auto [place, is_new] = places.try_emplace(&row.kernel.get(), kernels.size());
    if (is_new) kernels.push_back({.name = row.kernel});
    ++kernels[place->second].calls;
  }
  if (kernels.empty()) {
    for (const auto& name : available_kernels(remarks)) kernels.push_back({.name = name});
  }
  return kernels;
}

}  // namespace metric_bisect
