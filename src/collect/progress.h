// Counts the runs of a collection, and estimates how long the rest will take. Threads may share it.
#pragma once

#include <mutex>

#include "probing/job.h"
#include "process/stopwatch.h"

namespace metric_bisect {

class CollectProgress {
 public:
  explicit CollectProgress(const Job& job) : job_(job) {}

  // Replaces the estimate of the runs that are still to come.
  void expect(std::size_t more_runs, std::optional<double> seconds_for_each);
  void add_runs(std::size_t more_runs);

  void launches_done(std::uint64_t launches);
  void run_ended(double seconds, std::uint64_t launches);
  // Says how long a long job will take, once.
  void warn_if_long();

 private:
  const Job& job_;
  std::mutex mutex_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point run_start_ = Clock::now();
  std::size_t finished_ = 0;
  std::size_t total_ = 0;
  std::optional<double> seconds_for_each_;
  std::optional<std::uint64_t> launches_for_each_;
  bool warned_ = false;
  bool warned_of_first_run_ = false;
};

}  // namespace metric_bisect
