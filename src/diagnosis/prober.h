#pragma once

#include <map>
#include <string>
#include <vector>

#include "diagnosis/job.h"
#include "process/stopwatch.h"
#include "store/journal.h"

namespace metric_bisect {

// What a journal must agree on.
Journal::Identity identity_of(const Target& target);
// How many trials of this stage may run at once.
std::size_t width_of(const Job& job, Stage stage);
// Turns a pass that needs too many passes into a failure.
Outcome within_pass_limit(Outcome outcome, std::optional<int> max_passes);

// Every probe goes through here: it is looked up in the journal, kept within the budgets, given a timeout,
// and logged in the report. Throws SearchStopped at a budget, an interrupt or a launcher that keeps failing.
class Prober {
 public:
  Prober(const Job& job, Profiler& profiler, Journal& journal, Report& report);

  std::vector<TrialResult> run(std::vector<Trial> trials);
  // The pass limit does not apply to a control, and its time sets later timeouts.
  TrialResult control(const std::string& name, Trial trial);
  // Makes a resumed run try again the failures since the last pass of that stage.
  void distrust_recent_failures();

  // From now on, a probe of the program profiles only this many launches of each kernel and shape.
  void sample(std::optional<std::int64_t> per_kernel) { per_kernel_ = per_kernel; }
  bool is_sampling() const { return per_kernel_.has_value(); }

  const Job& job() const { return job_; }
  Profiler& profiler() const { return profiler_; }
  Report& report() const { return report_; }

 private:
  struct Pending {
    Trial trial;
    std::string key;
    std::optional<TrialResult> result;
  };

  std::vector<TrialResult> run_all(std::vector<Trial> trials, const std::string& control);
  void execute(Pending& pending, std::size_t slot);
  void log(Pending& pending, const std::string& control);
  double timeout_for(const Trial& trial) const;

  const Job& job_;
  Profiler& profiler_;
  Journal& journal_;
  Report& report_;
  Clock::time_point start_ = Clock::now();
  std::map<std::string, int> occurrences_;
  std::map<std::string, int> known_passes_;  // by the fingerprint of the names
  std::map<Stage, double> control_seconds_;
  std::map<Stage, double> slowest_pass_;
  Strings recent_failures_;
  std::optional<std::int64_t> per_kernel_;
  std::optional<std::uint64_t> traced_launches_;
};

}  // namespace metric_bisect
