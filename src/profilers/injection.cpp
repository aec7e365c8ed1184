#include "profilers/injection.h"

#include <filesystem>

#include "base/installation.h"
#include "profilers/devices.h"
#include "profilers/observation.h"
#include "profilers/process_replies.h"

namespace metric_bisect {
namespace {

// About 0.6 ms, so that the samples of a kernel of a quarter of a minute fit.
constexpr std::uint64_t kLongSampleCycles = 1'000'000;

struct InjectedRun {
  TrialResult result;
  std::optional<std::uint64_t> first_unread_launch;
  bool ended_by_itself = false;
};

InjectedRun run_once(const Target& target, const Tools& tools, const Trial& trial, const std::string& cupti,
                     const WorkerRequest& request) {
  const ScratchFolder folder(tools.runner.scratch());
  const std::string library = helper_path("libmetric-bisect-inject.so");
  Command command = program_command(target, trial);
  command.environment.insert({{"CUDA_INJECTION64_PATH", library},
                              {"NVTX_INJECTION64_PATH", library},
                              {kCuptiVariable, cupti},
                              {kRequestVariable, folder.write("request", encode(request))},
                              {kRepliesVariable, folder.path()}});

  ProcessReplies replies(folder.path(), trial);
  const auto follow = [&] {
    replies.read();
    if (trial.on_launches) trial.on_launches(replies.launches_begun());
    return request.selection.kill && replies.may_be_killed();
  };
  const Observation observation = observe(
      tools, command, trial, {.should_stop = follow, .progress = [&] { return replies.launches_seen(); }});
  replies.read();

  InjectedRun run{result_of(observation, command), replies.first_unread_launch(),
                  observation.finished.ending.kind == Ending::Kind::exited};
  TrialResult& result = run.result;
  replies.finish(result);
  if (!replies.error().empty()) result.outcome = failure_of_text(tools.rules, replies.error());
  if (result.outcome.succeeded()) result.outcome.replay_passes = replies.passes();
  std::error_code ignored;
  if (!replies.cupti_path().empty() && !std::filesystem::equivalent(replies.cupti_path(), cupti, ignored))
    result.notes.push_back(say(Say::own_cupti, private_text(replies.cupti_path())));
  return run;
}

// It fails if the program reads the line, whatever else the program does.
TrialResult run_with_a_line_of_input(const Target& target, const Tools& tools, const Trial& trial) {
  constexpr int kWasRead = 1;
  const ScratchFolder folder(tools.runner.scratch());
  Command command = program_command(target, trial);
  command.input_path = folder.write("input", "\n");
  // The shell shares the open file with the program, so it finds the line only if the program did not.
  command.words.insert(command.words.begin(),
                       {"/bin/sh", "-c", R"("$@" >/dev/null 2>&1; read -r line)", "sh"});
  const Observation observation = observe(tools, command, trial);
  const Ending ending = observation.finished.ending;
  const bool was_read = ending.kind == Ending::Kind::exited && ending.code == kWasRead;
  return {.outcome = was_read ? failure(Category::setup, {kReadsInput}, "the program read its standard input")
                              : Outcome{},
          .seconds = observation.finished.seconds,
          .command = command.words};
}

}  // namespace

TrialResult run_alone(const Target& target, const Tools& tools, const Trial& trial) {
  if (trial.offers_input) return run_with_a_line_of_input(target, tools, trial);
  const Command command = program_command(target, trial);
  return result_of(observe(tools, command, trial), command);
}

TrialResult run_traced(const Target& target, const Tools& tools, const Trial& trial,
                       const std::string& cupti) {
  const WorkerRequest request{.operation = Operation::trace, .selection = selection_for(target, trial)};
  return run_once(target, tools, trial, cupti, request).result;
}

TrialResult run_injected(const Target& target, const Tools& tools, const Trial& trial,
                         const std::string& cupti, WorkerRequest request) {
  request.selection = selection_for(target, trial);
  request.replay = trial.replay.value_or(Replay::kernel);
  request.pass = trial.pass.value_or(0);
  request.counters_folder = trial.counters_folder;
  request.group_sizes = trial.group_sizes;
  InjectedRun run = run_once(target, tools, trial, cupti, request);

  // Two kinds of loss show only afterwards, and a second run can avoid each.
  const bool sampler_overflowed =
      run.result.census.value_or(Census{}).left_out.contains(LeftOut::sampler_overflow);
  if (run.result.outcome.succeeded() && run.ended_by_itself &&
      (run.first_unread_launch || sampler_overflowed)) {
    request.read_each_from = run.first_unread_launch;
    if (sampler_overflowed) request.sample_cycles = kLongSampleCycles;
    run = {};
    run = run_once(target, tools, trial, cupti, request);
  }

  TrialResult result = std::move(run.result);
  if (!result.outcome.succeeded()) return result;
  // One pass among several has only some of the values.
  const std::optional<int> passes = result.outcome.replay_passes;
  result.outcome = check_values(result.table, trial.pass ? Strings{} : spellings_of(trial.items));
  if (result.outcome.succeeded()) result.outcome.replay_passes = passes;
  return result;
}

}  // namespace metric_bisect
