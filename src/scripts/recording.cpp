#include "scripts/recording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/limits.h"
#include "model/secrets.h"
#include "probing/executor.h"
#include "process/descendants.h"
#include "process/stopwatch.h"
#include "profilers/containers.h"
#include "profilers/cupti/devices.h"
#include "profilers/wrapper.h"
#include "scripts/saved_paths.h"
#include "scripts/script_secrets.h"
#include "scripts/shim.h"

namespace metric_bisect {
namespace {

constexpr double kLongestScriptSeconds = 7 * 24 * 3600;
constexpr double kSecondsBeforeNotice = 20;

// What a script's processes and its output show, apart from the calls that the shim records.
class Lookout {
 public:
  Lookout(const Target& target, bool watches_probes) : target_(target), watches_probes_(watches_probes) {}

  void see_process(pid_t process, Strings words) {
    const std::scoped_lock lock(mutex_);
    processes_.push_back(process);
    secrets_.see_process(process, words);
    if (words.size() > 1 && is_interpreter(words[0])) words.erase(words.begin());
    if (backend_run_by(words[0]) == nullptr || is_a_probe(words) || !profiler_command_in(words)) return;
    // A toolkit's ncu is a script that starts another ncu.
    const auto has_same_options = [&](const RecordedCall& call) {
      return std::equal(words.begin() + 1, words.end(), call.words.begin() + 1, call.words.end());
    };
    if (std::none_of(unseen_.begin(), unseen_.end(), has_same_options)) unseen_.push_back({.words = words});
  }

  void see_lines(std::string_view lines) {
    static const RE2 not_found(
        R"(\b(ncu|nsys|nvprof): (?:(?:command )?not found|No such file)|No such file or directory: '(ncu|nsys|nvprof)')",
        RE2::Latin1);
    const re2::StringPiece text(lines.data(), lines.size());
    if (std::string in_shell, in_python; RE2::PartialMatch(text, not_found, &in_shell, &in_python))
      missing_ = in_shell + in_python;
    static const RE2 mark(R"((?m)^==(?:PROF|WARNING|ERROR)== |(NVPROF) is profiling|^\s+/\S+\.(nsys)-rep$)",
                          RE2::Latin1);
    if (std::string nvprof, nsys; RE2::PartialMatch(text, mark, &nvprof, &nsys))
      marked_ = nvprof.empty() && nsys.empty() ? "ncu" : lower(nvprof + nsys);
  }

  bool has_seen_a_profiler() const {
    const std::scoped_lock lock(mutex_);
    return !unseen_.empty();
  }

  bool has_a_process_on_the_gpu() {
    const std::scoped_lock lock(mutex_);
    std::error_code ignored;
    std::erase_if(processes_, [&](pid_t process) {
      return !std::filesystem::exists(fmt::format("/proc/{}", process), ignored);
    });
    return std::any_of(processes_.begin(), processes_.end(), [](pid_t process) {
      return contains(read_if_present(fmt::format("/proc/{}/maps", process), limits::kListBytes),
                      "/libcuda.so");
    });
  }

  void add_to(Recording& recording) {
    recording.calls.insert(recording.calls.end(), unseen_.begin(), unseen_.end());
    // A profiler on another machine shows only in what it prints.
    if (recording.calls.empty() && !marked_.empty()) recording.calls.push_back({.words = {marked_}});
    recording.missing_profiler = missing_;
    Strings words = target_.program;
    for (const RecordedCall& call : recording.calls) {
      remember_secrets(call.words);
      remember_secrets(change_between({}, call.environment));
      for (const auto& word : call.words) words.push_back(std::filesystem::path(call.folder) / word);
    }
    secrets_.remember(words);
  }

 private:
  // With --profiler ncu, our own probes run the user's whole command, or else a helper of ours.
  bool is_a_probe(const Strings& words) const {
    const Strings& program = target_.program;
    const auto is_ours = [](const std::string& word) { return contains(word, "metric-bisect-"); };
    return watches_probes_ && backend_run_by(words[0])->kind == target_.profiler &&
           (std::search(words.begin(), words.end(), program.begin(), program.end()) != words.end() ||
            std::any_of(words.begin(), words.end(), is_ours));
  }

  const Target& target_;
  bool watches_probes_;
  mutable std::mutex mutex_;
  std::vector<pid_t> processes_;
  ScriptSecrets secrets_;
  std::vector<RecordedCall> unseen_;
  std::string missing_;
  std::string marked_;
};

void refuse_what_runs_elsewhere(const Job& job) {
  const Strings& command = job.target.program;
  const std::string program = std::filesystem::path(first_program_in(command)).filename();
  const auto is_first = [&](const Strings& names) {
    return contains(names, command[0]) || contains(names, program);
  };
  if (is_first({"sbatch", "qsub", "bsub"}))
    throw UserError(
        "the command only queues the script, so its profiler cannot be seen. Put `metric-bisect diagnose --` "
        "in front of the profiler in the script, or diagnose the script itself in an allocation.");
  if (is_first(container_programs()) && !shares_files_and_variables(command))
    refuse_container(command, command.size() - 1, job.invocation);
}

}  // namespace

bool may_be_script(const Strings& command) {
  // The names of its libraries are near its start, and those of its sections at its end.
  static const RE2 cuda_program(R"((?s)\A\x7fELF.*(?:lib(?:cuda|cudart|cupti)\.so|\.nv_fatbin))",
                                RE2::Latin1);
  const std::string program = first_program_in(command);
  if (program.empty()) return enters_a_container(command) || (!command.empty() && command[0] == "sbatch");
  return !RE2::PartialMatch(excerpt_of(program), cuda_program);
}

Recording record(const Job& job) {
  refuse_what_runs_elsewhere(job);
  const Target& target = job.target;
  Runner runner(target.launcher, runs_elsewhere(target));
  Recording recording{.folder = std::make_shared<ScratchFolder>(runner.scratch())};
  const Command command{
      in_environment(install_shim(*recording.folder, target.program, job.timeout), target.program),
      pin_device(target, 0), target.input_path};

  const auto start = std::filesystem::file_time_type::clock::now();
  Lookout lookout(target, /*watches_probes=*/false);
  bool has_calls = false;
  const auto is_a_script = [&] {
    return has_calls =
               has_calls || lookout.has_seen_a_profiler() || !load_calls(recording.folder->path()).empty();
  };
  // A script is never ended. A command that works on the GPU itself and has called no profiler may be a
  // server, and has the limits of any other program.
  Stopwatch stopwatch;
  bool is_a_program = false;
  bool has_told = false;
  std::uint64_t looks = 0;
  const Watch watch{
      .on_lines = [&](std::string_view lines) { lookout.see_lines(lines); },
      .should_stop =
          [&] {
            const double seconds = stopwatch.read();
            if (seconds > kSecondsBeforeNotice && !std::exchange(has_told, true))
              job.notify(is_a_script() ? say("The script runs once, to its end. If one of its profiler calls "
                                             "may hang, give --timeout SECONDS.")
                                       : say("Your command runs once as it is, to see whether it calls a "
                                             "profiler. If it does not, --profiler cupti saves this run."));
            return seconds > job.timeout.value_or(is_a_program ? kUntimedSeconds : kLongestScriptSeconds) &&
                   !is_a_script();
          },
      .progress =
          [&] {
            is_a_program = !is_a_script() && lookout.has_a_process_on_the_gpu();
            return is_a_program ? looks : ++looks;
          },
      .patience = kQuietSeconds,
      .work_is_progress = true,
      .awaits_workers_of_failure = true};
  {
    const DescendantWatcher watcher(
        [&](pid_t process, const Strings& words) { lookout.see_process(process, words); });
    recording.stop = stop_of([&] {
      recording.finished = runner.run(command, job.max_seconds.value_or(kLongestScriptSeconds), watch);
    });
  }
  if (recording.finished.ending.kind == Ending::Kind::timed_out) recording.stop = {StopReason::time_budget};
  recording.calls = load_calls(recording.folder->path());
  lookout.add_to(recording);
  Strings folders{".", environment_variable("HOME")};
  for (const RecordedCall& call : recording.calls) {
    if (!contains(folders, call.folder) && !same_file(call.folder, ".")) folders.push_back(call.folder);
  }
  recording.restored_files = restore_saved_paths(recording.folder->path(), folders, start);
  return recording;
}

std::vector<RecordedCall> calls_during(Job job, const std::function<void(const Job&)>& probe) {
  Lookout lookout(job.target, /*watches_probes=*/true);
  job.on_progress = [&, also = job.on_progress](const Progress& progress) {
    if (lookout.has_seen_a_profiler()) throw Stopped({StopReason::call_not_reached});
    if (also) also(progress);
  };
  {
    const DescendantWatcher watcher(
        [&](pid_t process, const Strings& words) { lookout.see_process(process, words); });
    probe(job);
  }
  Recording later;
  lookout.add_to(later);
  for (RecordedCall& call : later.calls) call.is_of_later_run = true;
  return later.calls;
}

}  // namespace metric_bisect
