#include "collect/progress.h"

#include <algorithm>

namespace metric_bisect {
namespace {

constexpr double kLongJobSeconds = 30;
// Until a run has ended nothing is known of the job's length, except that this many launches take 20 s.
constexpr std::uint64_t kLaunchesOfALongRun = 20'000;

}  // namespace

void CollectProgress::expect(std::size_t more_runs, std::optional<double> seconds_for_each) {
  {
    const std::scoped_lock lock(mutex_);
    total_ = finished_ + more_runs;
    if (seconds_for_each) seconds_for_each_ = seconds_for_each;
  }
  warn_if_long();
}

void CollectProgress::add_runs(std::size_t more_runs) {
  const std::scoped_lock lock(mutex_);
  total_ += more_runs;
}

void CollectProgress::launches_done(std::uint64_t launches) {
  const std::scoped_lock lock(mutex_);
  total_ = std::max(total_, finished_ + 1);
  const double in_this_run = seconds_since(run_start_);
  if (!seconds_for_each_ && launches > kLaunchesOfALongRun && !std::exchange(warned_of_first_run_, true))
    job_.notify(
        say("The first run of {} has profiled {} in {}, and goes on. To shorten the job, press Ctrl-C and "
            "add --per-kernel 1, --kernel or --launch-count N --kill.",
            std::to_string(total_), count_of(launches, "launch"), duration_of(in_this_run)));

  CollectStatus status{finished_ + 1, total_, launches, launches_for_each_, seconds_since(start_)};
  if (seconds_for_each_) {
    status.seconds_left = std::max(*seconds_for_each_ - in_this_run, 0.0) +
                          *seconds_for_each_ * static_cast<double>(total_ - finished_ - 1);
  }
  if (job_.on_collect_progress) job_.on_collect_progress(status);
}

void CollectProgress::run_ended(double seconds, std::uint64_t launches) {
  const std::scoped_lock lock(mutex_);
  total_ = std::max(total_, ++finished_);
  seconds_for_each_ = seconds;
  launches_for_each_ = launches;
  run_start_ = Clock::now();
}

void CollectProgress::warn_if_long() {
  const std::scoped_lock lock(mutex_);
  const std::size_t left = total_ - finished_;
  const double seconds = seconds_for_each_.value_or(0) * static_cast<double>(left);
  if (seconds >= kLongJobSeconds && !std::exchange(warned_, true))
    job_.notify(
        say("This will take about {}, in {}. To shorten it, profile fewer launches with --per-kernel 1, "
            "--kernel or --launch-count N --kill, or use --replay rotate.",
            duration_of(seconds), count_of(left, finished_ == 0 ? "run" : "more run")));
}

}  // namespace metric_bisect
