#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/report.h"
#include "profilers/metric_spec.h"
#include "search/heuristics.h"
#include "store/journal.h"

namespace metric_bisect {

struct Progress {
  std::size_t finished = 0;
  Stage stage = Stage::program;
  std::optional<Message> control;
  std::size_t metrics = 0;  // in the probe that starts now
};

struct CollectStatus {
  std::size_t run = 0;  // from 1
  std::size_t runs = 0;
  std::uint64_t launches_done = 0;
  std::optional<std::uint64_t> launches;  // in each run, once one has ended
  double seconds = 0;
  std::optional<double> seconds_left;
};

// One run of diagnose, group, check or collect, as the user asked for it.
struct Job {
  Task task = Task::diagnose;
  Strings invocation;
  Target target;
  Strings other_versions;  // more paths for Target::profiler_path
  MetricSpec metrics;      // empty for the typed command's, or else all
  std::vector<MetricSpec> keep_together;
  std::vector<Strings> proposed_groups;
  std::optional<int> max_passes;
  bool first_only = false;
  bool collects = false;  // a diagnosis keeps the values that its best remedy got
  bool wants_timeline = false;
  bool has_its_files = false;  // the command has worked already, so its reports are not written again
  int repeat = 1;
  Heuristics heuristics;
  std::size_t jobs = 1;
  std::optional<double> timeout;
  std::optional<double> max_seconds;
  std::optional<std::size_t> max_probes;
  std::string journal;
  // For a script's call. All calls share one journal, and the key tells their probes apart.
  std::shared_ptr<Journal> journal_of_script;
  std::string key_in_journal;
  bool has_ended_well = false;          // the program, in a run before the first probe
  std::shared_ptr<const Report> like;   // the report that --like names
  std::shared_ptr<Scratch> input_copy;  // holds what --stdin gave, if that can be read only once

  std::function<void(const Progress&)> on_progress;
  std::function<void(std::size_t id, Step, const ProbeRecord&)> on_probe;
  std::function<void(const CollectStatus&)> on_collect_progress;
  StreamSink on_program_output;  // of the first run of a collection
  // For what the user should hear before the job ends.
  std::function<void(const Message&)> on_notice;

  void notify(const Message& message) const {
    if (on_notice) on_notice(message);
  }
};

}  // namespace metric_bisect
