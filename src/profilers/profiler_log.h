// Reads the files that ncu and nvprof log to.
#pragma once

#include <array>
#include <optional>

#include "base/limits.h"
#include "model/launches.h"
#include "process/child.h"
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

// The kernels with rows in the table, or else those that the remarks list as available, which have no calls.
std::vector<KernelSummary> kernels_seen(const Table& table, const std::string& remarks);

// Reads the CSV that a command prints. Its stdout and stderr are read apart, so that neither cuts the other's
// rows.
class PrintedTables {
 public:
  explicit PrintedTables(const CsvOptions& options)
      : readers_{ProfilerCsvReader(options), ProfilerCsvReader(options)} {}

  StreamSink sink() {
    return [this](Stream stream, std::string_view bytes) {
      readers_.at(static_cast<std::size_t>(stream)).feed(bytes);
    };
  }

  // ncu prints its table on stdout, and nvprof on stderr.
  CsvReading finish() {
    CsvReading output = readers_[0].finish().value_or(CsvReading{});
    CsvReading errors = readers_[1].finish().value_or(CsvReading{});
    return output.table.rows.empty() && !errors.table.rows.empty() ? std::move(errors) : std::move(output);
  }

 private:
  std::array<ProfilerCsvReader, 2> readers_;  // by stream
};

}  // namespace metric_bisect
