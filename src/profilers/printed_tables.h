// Reads the CSV that a command prints. Its stdout and stderr are read apart, so that neither cuts the other's
// rows.
#pragma once

#include <array>

#include "process/child.h"
#include "tables/profiler_csv.h"

namespace metric_bisect {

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
