// Every run of a profiler goes through here.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probing/job.h"
#include "probing/timeouts.h"
#include "process/stopwatch.h"
#include "profilers/wrapper.h"
#include "store/journal.h"

namespace metric_bisect {

// How many probes of this stage may run at once.
std::size_t width_of(const Job& job, Stage stage);

// Turns a success that needs too many replay passes into a failure.
Outcome within_pass_limit(Outcome outcome, std::optional<int> max_passes);

// Does the work. Gives the stop, if a budget, an interrupt or a launcher that keeps failing ends it.
std::optional<Stop> stop_of(const std::function<void()>& work);

// Queries get a floor of their own, since a --timeout is chosen for probes.
Tools tools_for(const Job& job, const RuleBase& rules, Runner& runner);

struct ProbeLog {
  Strings metrics;  // the sorted list that the probes' sets point into
  std::vector<ProbeRecord> probes;
  std::size_t resumed = 0;
  Messages notes;
  std::optional<Coverage> coverage;
  std::string failed_framework;  // whose own profiler failed in one of the probes
};

// A probe is looked up in the journal, kept within the budgets, given a timeout, and logged. Its recipe is
// never changed. Probes throw Stopped at a budget, an interrupt, a launcher that keeps failing, or a file
// that cannot be written.
class Executor {
 public:
  Executor(const Job& job, Runner& runner)
      : job_(job), runner_(runner), timeouts_(job.timeout, runs_elsewhere(job.target)) {}

  // The journal must outlive the executor.
  void record_in(Journal& journal) {
    journal_ = job_.journal_of_script ? job_.journal_of_script.get() : &journal;
  }
  // Adds to the log's list of metrics, which moves the positions in it.
  void add_items(const Strings& spellings);

  std::vector<ProbeResult> run_all(Profiler& profiler, std::vector<Probe> probes, Step step);
  // A probe with a name. The pass limit does not apply to it, and its time sets later timeouts.
  ProbeResult control(Profiler& profiler, const Message& name, Probe probe, Step step = Step::control);
  ProbeResult probe_version(Profiler& profiler, Probe probe);

  // A run with its own timeout and no log. Threads may call it. Throws Interrupted and LauncherFailed.
  ProbeResult run(Profiler& profiler, const Probe& probe) const;

  // Makes a resumed run try again the failures since the last success.
  void distrust_recent_failures();
  double patience_for(const Probe& probe) const;
  // The kernel that was being profiled when a probe last failed, or empty.
  const std::string& last_kernel_to_fail() const { return last_kernel_to_fail_; }

  const Strings& metrics() const { return log_.metrics; }
  const std::vector<ProbeRecord>& probes() const { return log_.probes; }
  ProbeLog take_log() { return std::move(log_); }

 private:
  struct Purpose {
    Step step = Step::control;
    std::optional<Message> control;
  };
  struct Pending {
    Probe probe;
    std::string key;
    std::optional<ProbeResult> result;
  };

  std::vector<ProbeResult> probe_all(Profiler& profiler, std::vector<Probe> probes, const Purpose& purpose);
  Pending prepare(Probe probe);
  std::optional<Stop> execute_all(Profiler& profiler, std::vector<Pending>& batch);
  void execute(Profiler& profiler, Pending& pending, std::size_t slot);
  void log(const Pending& pending, ProbeResult& result, const Purpose& purpose);
  void note_coverage(const Probe& probe, const ProbeResult& result);

  const Job& job_;
  Runner& runner_;
  Timeouts timeouts_;
  Journal* journal_ = nullptr;
  ProbeLog log_;
  Clock::time_point start_ = Clock::now();
  std::map<std::string, int> occurrences_;
  Strings recent_failures_;
  std::optional<std::uint64_t> traced_launches_;
  std::optional<std::uint64_t> profiled_launches_;
  bool is_trace_whole_ = true;
  std::string last_kernel_to_fail_;
};

}  // namespace metric_bisect
