// Reads the files that ncu and nvprof log to.
#pragma once

#include <optional>

#include "base/limits.h"
#include "model/launches.h"
#include "tables/profiler_csv.h"

namespace metric_bisect {

// The lines beside the table. The rows stay out, since their kernel names may look like anything.
class Remarks {
 public:
  void add(std::string_view line);
  std::string text() const { return start_ + end_; }

 private:
  static constexpr std::size_t kKeptBytes = 4 * limits::kMebibyte;
  std::string start_;
  std::string end_;
};

// All the files named *.log as one table. Nothing if the profiler wrote no log.
std::optional<CsvReading> read_logs_in(const std::string& folder, const CsvOptions& options);
std::uintmax_t bytes_in_folder(const std::string& folder);

// Those with rows in the table, or else those that the remarks list as available, which have no calls.
std::vector<KernelSummary> kernels_seen(const Table& table, const std::string& remarks);

}  // namespace metric_bisect
