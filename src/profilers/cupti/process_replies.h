// Reads what the injected library writes in each of the program's processes, while the program runs.
#pragma once

#include <fstream>
#include <map>
#include <set>

#include "process/stopwatch.h"
#include "profilers/profiler.h"
#include "tables/trace.h"

namespace metric_bisect {

class ProcessReplies {
 public:
  ProcessReplies(std::string folder, const Probe& probe) : folder_(std::move(folder)), probe_(probe) {}

  // Takes in whatever is new.
  void read();

  std::uint64_t launches_begun() const { return launches_begun_; }
  // The same by kernel, whether or not their values came.
  const std::map<std::string, std::uint64_t>& kernels_begun() const { return kernels_begun_; }
  // The launches that passed the filters.
  std::uint64_t launches_due() const;
  // All the launches that were made, profiled or not.
  std::uint64_t launches_seen() const;
  // For --kill: whether the processes that profile anything have all had their last launch.
  bool may_be_killed() const;

  const std::string& error() const { return error_; }
  // The one that the program's processes used.
  const std::string& cupti() const { return cupti_; }
  bool is_empty() const { return processes_.empty(); }
  // The ranks of the launcher's job that never replied.
  Strings missing_ranks() const;
  // Those, and the ranks that have neither ended nor had their last launch.
  Strings unfinished_ranks() const;
  std::optional<int> passes() const { return passes_; }
  std::uint64_t unread_launches() const;
  // The launches that were measured, and never read or not told apart.
  std::vector<LaunchSpan> lost_launches() const;

  // Moves the rows, kernels and counts into the result.
  void finish(ProbeResult& result);
  // The same for a trace, whose records stay in the folder. `folder` keeps that.
  void finish_trace(const Selection& selection, std::shared_ptr<void> folder, ProbeResult& result);

 private:
  struct Process {
    std::string id;
    std::streamoff bytes_read = 0;
    SharedText rank;
    std::string host;
    std::vector<Row> rows;
    std::vector<CounterSource> sources;
    std::map<std::tuple<int, std::string, std::string, std::string>, std::size_t> rotated_rows;
    LaunchCounts launch_counts;
    std::uint64_t begun = 0;
    std::uint64_t settled = 0;
    LaunchSpan unsettled;
    std::vector<TracedWork> works;
    std::vector<TracedScope> scopes;
    std::vector<NvtxRange> host_names;
    LiveCounts counts;
    std::uint64_t dropped_records = 0;
    bool awaits_kill = false;
    bool has_finished = false;

    std::uint64_t untraced() const {
      return counts.kernels_made - std::min(counts.kernels_made, counts.kernels_traced);
    }
    // The launches that were due to have values, and that the process has not accounted for.
    std::uint64_t unread() const;
  };

  void take(const ProcessReply& reply, Process& process);
  void take_launch(const LaunchRecord& launch, Process& process);
  bool processes_overlap() const;

  std::string folder_;
  const Probe& probe_;
  std::map<std::string, Process> processes_;  // by file, and so in the order that they began
  std::map<std::string, KernelSummary> kernels_;
  Strings units_;
  Strings counter_files_;
  std::string error_;
  std::string cupti_;
  std::vector<LaunchSpan> unmatched_;
  std::set<std::pair<std::int64_t, std::int64_t>> started_ranks_;  // the first, and how many
  std::string last_kernel_;
  std::optional<int> passes_;
  std::uint64_t launches_begun_ = 0;
  std::map<std::string, std::uint64_t> kernels_begun_;
  Clock::time_point last_news_ = Clock::now();
};

// Columns for the metrics, with the units that the core gave.
std::vector<Column> columns_for(const Strings& metrics, const Strings& units);
Row row_of(const LaunchRecord& launch);

}  // namespace metric_bisect
