#include "profilers/cupti/injection.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "base/files.h"
#include "base/installation.h"
#include "environment/toolkit.h"
#include "environment/variables.h"
#include "profilers/cupti/devices.h"
#include "profilers/cupti/process_replies.h"
#include "profilers/observation.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

// About 0.6 ms, so that the samples of a kernel of a quarter of a minute fit.
constexpr std::uint64_t kLongSampleCycles = 1'000'000;

// Within this time, a process that is not stuck in a launch has sent its last rows.
constexpr double kSecondsForLastRows = 1;

struct InjectedRun {
  ProbeResult result;
  std::vector<LaunchSpan> lost_launches;
  std::map<std::string, std::uint64_t> kernels_begun;
  std::uint64_t launches_due = 0;
  bool program_succeeded = false;
  bool was_ended = false;  // by us
  bool was_loaded = false;
  bool could_not_reply = false;
};

void wait_for_last_rows(const ScratchFolder& folder, ProcessReplies& replies) {
  if (!std::ofstream(folder.path(kLastCallFile))) return;
  Stopwatch stopwatch;
  for (replies.read(); replies.unread_launches() > 0 && stopwatch.read() < kSecondsForLastRows;
       replies.read())
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

InjectedRun run_once(const Target& target, const Tools& tools, const Probe& probe, const std::string& cupti,
                     WorkerRequest request) {
  request.other_cuptis = protons_cuptis(tools.command);
  const auto shared_folder = std::make_shared<ScratchFolder>(tools.runner.scratch());
  const ScratchFolder& folder = *shared_folder;
  const std::string library = helper_path("libmetric-bisect-inject.so");
  Command command = program_command(target, probe);
  Environment ours{{"CUDA_INJECTION64_PATH", library},
                   {"NVTX_INJECTION64_PATH", library},
                   {kCuptiVariable, cupti},
                   {kRequestVariable, folder.write("request", encode(request))},
                   {kRepliesVariable, folder.path()}};
  if (tools.wants_timeline && request.operation == Operation::trace) ours[kTimelineVariable] = "1";
  Strings variables;
  for (const auto& [name, value] : ours) {
    command.environment[name] = value;
    variables.push_back(name);
    // A fix that takes another tool out of the process must not take the collector out too.
    const Strings& fix = probe.recipe.environment;
    if (std::any_of(fix.begin(), fix.end(), [&own = name](const std::string& word) {
          return word == own || word.starts_with(own + "=");
        }))
      command.words = in_environment({fmt::format("{}={}", name, value)}, command.words);
  }
  pass_to_every_rank(variables, command);
  ProcessReplies replies(folder.path(), probe);
  std::string unsent_error;
  const auto find_unsent_error = [&](std::string_view lines) {
    const std::size_t mark = lines.find(kCollectingIsOff);
    if (mark == std::string_view::npos) return;
    lines.remove_prefix(mark + std::string_view(kCollectingIsOff).size());
    unsent_error = lines.substr(0, lines.find('\n'));
  };
  bool was_killed = false;
  const auto follow = [&] {
    replies.read();
    if (probe.settings.on_launches) probe.settings.on_launches(replies.launches_begun());
    was_killed = request.selection.kill && replies.may_be_killed();
    return was_killed;
  };
  const Observation observation = observe(tools, command, probe,
                                          {.on_lines = find_unsent_error,
                                           .should_stop = follow,
                                           .before_interrupt = [&] { wait_for_last_rows(folder, replies); },
                                           .progress = [&] { return replies.launches_seen(); }});
  replies.read();

  const Ending ending = observation.finished.ending;
  InjectedRun run{.result = result_of(observation, command),
                  .lost_launches = replies.lost_launches(),
                  .kernels_begun = replies.kernels_begun(),
                  .launches_due = replies.launches_due(),
                  .program_succeeded = !observation.interrupted && ending.succeeded(),
                  .was_ended = observation.interrupted || (ending.kind != Ending::Kind::exited &&
                                                           ending.kind != Ending::Kind::signalled),
                  .was_loaded = !replies.is_empty(),
                  .could_not_reply = !unsent_error.empty()};
  ProbeResult& result = run.result;
  if (const Strings ranks = replies.unfinished_ranks();
      was_killed && probe.settings.keep_table && !ranks.empty())
    result.problems.push_back(
        fmt::format(" was ended by --kill while {} still lacked launches and had stopped making them: {}",
                    count_of(ranks.size(), "rank"), abbreviate(ranks, 8)));
  if (const Strings ranks = replies.missing_ranks(); !ranks.empty() && !run.was_ended) {
    const std::string which =
        fmt::format("{} of the job: {}", count_of(ranks.size(), "rank"), abbreviate(ranks, 8));
    // On one machine, a launcher that gave one rank the collector has given it to all. CUDA loads it as it
    // starts.
    if (runs_elsewhere(target) || !unsent_error.empty()) {
      result.problems.push_back(fmt::format(
          " has nothing from {}. Either they never used CUDA, or their nodes cannot reach {} and {}", which,
          library, folder.path()));
    } else {
      result.notes.push_back(say(
          "Nothing came from {}. They launched no kernel, unless something cleared their variables.", which));
    }
  }
  replies.finish(result);
  if (request.operation == Operation::trace)
    replies.finish_trace(selection_for(target, probe.recipe), shared_folder, result);
  if (request.also_traces) replies.finish_trace(target.selection, shared_folder, result);
  const std::string error = replies.error().empty() ? unsent_error : replies.error();
  if (!error.empty()) result.outcome = failure_of_text(tools.rules, error);
  if (result.outcome.succeeded()) result.outcome.replay_passes = replies.passes();
  if (!replies.cupti().empty() && !same_file(replies.cupti(), cupti))
    result.notes.push_back(say("The program brings its own CUPTI, which was used for its runs: {}",
                               private_text(replies.cupti())));
  result.table.is_cut_short = observation.interrupted;
  if (const std::uint64_t missed = result.launch_counts.value_or(LaunchCounts{}).missed_beside_ranges;
      missed > 0)
    result.notes.push_back(
        say("--nvtx-include passed over {} that other threads made while the range was open, since those "
            "threads push ranges of "
            "their own. Add --nvtx-include for those ranges, or use a start/end range.",
            count_of(missed, "launch")));
  return run;
}

// Some losses show only afterwards, and a second run can avoid them. This changes the request for that, and
// says why. It gives nothing where a second run would not help.
std::optional<Message> prepare_second_run(const InjectedRun& run, const Probe& probe,
                                          WorkerRequest& request) {
  const LaunchCounts launch_counts = run.result.launch_counts.value_or(LaunchCounts{});
  if (run.result.outcome.status == Status::cannot_tell) return std::nullopt;
  // Kernels that wait for each other look like any others until they are run in turn.
  if (!run.program_succeeded && launch_counts.ordered_graphs > 0) {
    request.keeps_branches_whole = true;
    return say(
        "The program failed when the branches of its graphs ran one after another, so it was run again with "
        "those graphs measured whole.");
  }
  if (run.was_ended || run.could_not_reply) return std::nullopt;
  if (run.program_succeeded && launch_counts.left_out.contains(LeftOut::sampler_overflow))
    request.sample_cycles = kLongSampleCycles;
  // Where the program failed, the last launch may be the cause, so it alone is not worth a run.
  const bool has_more_to_gain = std::any_of(run.lost_launches.begin(), run.lost_launches.end(),
                                            [](const LaunchSpan& span) { return span.first < span.last; });
  if (run.result.outcome.succeeded() || (probe.settings.keep_table && has_more_to_gain))
    request.read_singly = run.lost_launches;
  if (request.read_singly.empty() && request.sample_cycles == 0) return std::nullopt;
  return say("The program was run a second time, to read the launches that the first run had lost.");
}

// A program may find its own checkpoint and do other work the second time. A run that failed may have ended
// early.
bool repeats(const InjectedRun& second, const InjectedRun& first) {
  const auto is_repeated = [&](const auto& kernel) {
    const auto again = second.kernels_begun.find(kernel.first);
    return again != second.kernels_begun.end() && again->second >= kernel.second;
  };
  return (!first.program_succeeded || second.launches_due == first.launches_due) &&
         std::all_of(first.kernels_begun.begin(), first.kernels_begun.end(), is_repeated);
}

bool is_better(const InjectedRun& second, const InjectedRun& first) {
  if (second.program_succeeded != first.program_succeeded) return second.program_succeeded;
  return second.result.launch_counts.value_or(LaunchCounts{}).profiled >
         first.result.launch_counts.value_or(LaunchCounts{}).profiled;
}

bool lacks_a_pass(const Row& row) {
  return row.flags.has(RowFlag::too_few_launches) && contains(row.values.strings(), "");
}

Outcome check_rows(const InjectedRun& run, const Probe& probe, const RuleBase& rules) {
  if (!run.was_loaded) return failure_of_text(rules, "the collector was never loaded");
  const LaunchCounts launch_counts = run.result.launch_counts.value_or(LaunchCounts{});
  if (run.result.table.rows.empty() && !launch_counts.left_out.empty()) {
    return failure(Category::unknown, {kLaunchesMissed},
                   fmt::format("every chosen launch was left out ({})",
                               kLeftOutNames.of(launch_counts.left_out.begin()->first)));
  }
  // One pass among several has only some of the values, and so has a kernel that ran too few times for
  // rotation.
  const std::vector<Row>& rows = run.result.table.rows;
  const bool lacks_passes = probe.recipe.pass || std::all_of(rows.begin(), rows.end(), lacks_a_pass);
  return check_values(run.result.table, lacks_passes ? Strings{} : spellings_of(probe.recipe.items));
}

// This probe fails if the program reads the line, whatever else the program does.
ProbeResult run_with_a_line_of_input(const Target& target, const Tools& tools, const Probe& probe) {
  constexpr int kWasRead = 1;
  const ScratchFolder folder(tools.runner.scratch());
  Command command = program_command(target, probe);
  command.input_path = folder.write("input", "\n");
  // The shell shares the open file with the program, so it finds the line only if the program did not.
  command.words.insert(command.words.begin(),
                       {"/bin/sh", "-c", R"("$@" >/dev/null 2>&1; read -r line)", "sh"});
  const Observation observation = observe(tools, command, probe);
  const Ending ending = observation.finished.ending;
  const bool was_read = ending.kind == Ending::Kind::exited && ending.code == kWasRead;
  return {.outcome = was_read ? failure(Category::setup, {kReadsInput}, "the program read its standard input")
                              : Outcome{},
          .seconds = observation.finished.seconds,
          .command = command.words};
}

}  // namespace

ProbeResult run_alone(const Target& target, const Tools& tools, const Probe& probe) {
  if (probe.recipe.offers_input) return run_with_a_line_of_input(target, tools, probe);
  const Command command = program_command(target, probe);
  return result_of(observe(tools, command, probe), command);
}

ProbeResult run_traced(const Target& target, const Tools& tools, const Probe& probe,
                       const std::string& cupti) {
  WorkerRequest request{.operation = Operation::trace, .selection = selection_for(target, probe.recipe)};
  if (!probe.settings.keep_table) return run_once(target, tools, probe, cupti, request).result;

  // The rows are chosen afterwards. A choice at each launch would double what the trace costs.
  Selection& selection = request.selection;
  request.makes_choices = selection.kill || !selection.nvtx_include.empty();
  if (!selection.kill) selection.launch_count.reset();
  InjectedRun run = run_once(target, tools, probe, cupti, request);
  if (run.result.outcome.succeeded() && run.result.trace->totals().rows == 0 && run.result.problems.empty())
    run.result.outcome = run.was_loaded ? check_values({}, {})
                                        : failure_of_text(tools.rules, "the collector was never loaded");
  return std::move(run.result);
}

ProbeResult run_injected(const Target& target, const Tools& tools, const Probe& probe,
                         const std::string& cupti, WorkerRequest request) {
  request.selection = selection_for(target, probe.recipe);
  request.replay = probe.recipe.replay.value_or(Replay::kernel);
  request.pass = probe.recipe.pass.value_or(0);
  request.counters_folder = probe.settings.counters_folder;
  request.group_sizes = probe.recipe.group_sizes;
  request.also_traces = probe.settings.also_traces;
  InjectedRun run = run_once(target, tools, probe, cupti, request);

  if (const std::optional<Message> why = prepare_second_run(run, probe, request)) {
    Probe quiet = probe;
    quiet.settings.on_output = nullptr;
    InjectedRun second = run_once(target, tools, quiet, cupti, request);
    const double seconds = run.result.seconds + second.result.seconds;
    const bool is_the_same_work = request.keeps_branches_whole || repeats(second, run);
    if (is_the_same_work && is_better(second, run)) run = std::move(second);
    run.result.seconds = seconds;
    run.result.program_runs = 2;
    run.result.notes.push_back(*why);
    if (!is_the_same_work)
      run.result.notes.push_back(say("The second run made other launches, so the rows are the first run's."));
  }
  const std::vector<Row>& all_rows = run.result.table.rows;
  if (const auto count = std::count_if(all_rows.begin(), all_rows.end(), lacks_a_pass); count > 0)
    run.result.problems.push_back(
        fmt::format(" lacks values in {}, whose kernels ran too few times to get every pass. Use --replay "
                    "application for them",
                    count_of(static_cast<std::size_t>(count), "row")));
  if (run.result.outcome.succeeded()) {
    if (const Outcome rows = check_rows(run, probe, tools.rules); rows.failed()) run.result.outcome = rows;
  }
  return std::move(run.result);
}

Strings with_program_for_collect(Strings words, const Target& target, const Recipe& recipe) {
  if (!target.launcher.empty()) append(words, {"--launcher", target.launcher});
  if (!target.devices.empty()) append(words, {"--device", std::to_string(target.devices.front())});
  append(words, selection_words(selection_for(target, recipe)));
  if (!target.input_name.empty()) append(words, {"--stdin", target.input_name});
  words.emplace_back("--");
  // A leading `env` of the program's own would undo the change.
  append(words,
         target.program[0] == "env" ? in_environment(recipe.environment, target.program) : target.program);
  return in_environment(recipe.environment, words);
}

}  // namespace metric_bisect
