// The activity trace of one run. Its records stay in their files, so that memory does not grow with the
// launches.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "model/launch_set.h"
#include "model/selection.h"
#include "model/traced_work.h"
#include "tables/merge.h"

namespace metric_bisect {

// The names of a trace's columns, and of its run.
constexpr const char* kKindColumn = "kind";
constexpr const char* kStartColumn = "start";
constexpr const char* kDurationColumn = "duration";
constexpr const char* kBytesColumn = "bytes";
constexpr const char* kTraceRun = "trace";

struct TracedProcess {
  std::string path;  // of its records
  std::string id;
  SharedText rank;
  std::vector<TracedWork> works;
  std::vector<TracedScope> scopes;
  std::string host;
  // Only a trace for a timeline has these.
  std::string host_path;  // of its HostRecords
  std::vector<NvtxRange> host_names;
  // In place of a selection: the numbers of the kernels that have rows, in order. So have the copies between
  // two of them.
  std::optional<std::vector<std::uint64_t>> chosen;
};

// Visits the records in the order that they were written.
void for_each_host_record(const TracedProcess& process, const std::function<void(const HostRecord&)>& visit);

// The kernels that were launched inside one NVTX range.
struct RangeTotal {
  std::uint64_t launches = 0;
  std::uint64_t nanoseconds = 0;
};

class Trace {
 public:
  struct Totals {
    // A row for each process, kernel and shape, with its mean duration. --per-kernel does not thin it out.
    Merged kernels;
    // Every kernel of the program, whatever the selection is.
    std::vector<KernelSummary> all_kernels;
    std::map<NvtxRange, RangeTotal> ranges;  // each with those inside it
    std::size_t rows = 0;
    std::size_t untimed_rows = 0;
    std::uint64_t transfers = 0;  // copies and memsets
    std::uint64_t transfer_nanoseconds = 0;
    std::map<std::string, double> peak_bandwidths;  // by device
    std::set<std::string> launching_kernels;        // that have rows, and can launch kernels from the GPU
    // By kernel, grid and block: the standard deviation of its durations, the largest of any process.
    std::map<Strings, double> deviations;
  };

  // The files last as long as `folder` does.
  Trace(std::vector<TracedProcess> processes, Selection selection, std::shared_ptr<void> folder);

  static std::vector<Column> columns();
  // The same records, with other launches chosen.
  Trace with_selection(Selection selection) const { return {processes_, std::move(selection), folder_}; }
  // The same for some of launches(), as another profiler chooses them.
  Trace with_launches(const LaunchSet& set) const;
  const Totals& totals() const { return totals_; }
  const std::vector<TracedProcess>& processes() const { return processes_; }

  // With the times that CUPTI gave, and whether the selection chooses it.
  void for_each_record(const TracedProcess& process,
                       const std::function<void(const TraceRecord&, bool)>& visit) const;
  // The rows that the selection chooses, process by process, in the order of the program's calls.
  void for_each_row(const RowVisitor& visit) const;
  // Every kernel of the program, whatever the selection is.
  LaunchList launches() const;

 private:
  void add_totals(const TracedProcess& process, std::map<std::string, KernelSummary>& all_kernels);

  std::vector<TracedProcess> processes_;
  Selection selection_;
  std::shared_ptr<void> folder_;
  Totals totals_;
  std::map<std::tuple<std::string, int, std::string, Shape>, std::uint64_t> unsampled_;
  std::uint64_t first_start_ = UINT64_MAX;
};

}  // namespace metric_bisect
