#include "scripts/call_diagnosis.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "gpu/protocol.h"
#include "probing/identity.h"
#include "profilers/containers.h"
#include "profilers/named_files.h"
#include "profilers/wrapper.h"
#include "scripts/call_outcome.h"
#include "scripts/difference.h"

namespace metric_bisect {
namespace {

// While it lives, this process has the call's folder and variables. No other thread may be running.
class CallSurroundings {
 public:
  CallSurroundings(const std::string& folder, const Environment& environment)
      : assignments_(change_between({}, environment)) {
    std::filesystem::current_path(folder);
    for (auto& assignment : assignments_) pointers_.push_back(assignment.data());
    pointers_.push_back(nullptr);
    environ = pointers_.data();
  }
  CallSurroundings(const CallSurroundings&) = delete;
  CallSurroundings& operator=(const CallSurroundings&) = delete;
  ~CallSurroundings() {
    environ = own_variables_;
    std::error_code ignored;
    std::filesystem::current_path(own_folder_, ignored);
  }

 private:
  char** own_variables_ = environ;
  std::filesystem::path own_folder_ = std::filesystem::current_path();
  Strings assignments_;
  std::vector<char*> pointers_;
};

// The job that a launcher ran the script in has ended, so its variables must not reach the next one.
Environment variables_for(const RecordedCall& call, const Target& target) {
  static const RE2 of_the_job("(SLURM|SRUN|PBS|LSB|PMIX?|OMPI)_.*|CUDA_VISIBLE_DEVICES|HOSTNAME|TMPDIR");
  Environment variables = call.environment;
  for (Environment own = environment_of({}); const auto& [name, value] : call.environment) {
    const bool is_pinned = name == "CUDA_VISIBLE_DEVICES" && !target.devices.empty();
    if (!is_pinned && (target.launcher.empty() || !RE2::FullMatch(name, of_the_job))) continue;
    variables.erase(name);
    if (own.contains(name)) variables[name] = own[name];
  }
  return variables;
}

bool is_one_of_several_ranks(Environment variables) {
  return std::any_of(kRankVariables.begin(), kRankVariables.end(), [&](const RankVariables& names) {
    return !variables[names.rank].empty() && parse_integer(variables[names.job_size]) > 1;
  });
}

// Why running the call again from here would not be the same as its run in the script.
std::optional<Message> obstacle_to(const RecordedCall& call, const Target& target) {
  if (!is_launcher({call.words[0]}) && is_one_of_several_ranks(call.environment))
    return say(
        "each rank runs its own profiler, and no one of them can be diagnosed by itself. Put the launcher, "
        "such as `mpirun -n 2`, between `--` and the profiler");
  if (call.place != place_of_process() && target.launcher.empty())
    return say("it ran on another machine, or in a container or a job that has ended");
  if (!call.result.input_is_whole) return say("its input was too long to keep");
  std::error_code ignored;
  if (!std::filesystem::is_directory(call.folder, ignored)) return say("the script has removed its folder");
  return std::nullopt;
}

// The script's run has left files that the call did not meet there. A report that the failed call itself
// wrote may be replaced, and one that the script has touched since must not be.
Strings with_files_as_they_were(const RecordedCall& call, bool has_failed) {
  const std::optional<ProfilerCommand> command = profiler_command_in(call.words);
  if (!command) return call.words;
  const Grammar& grammar = command->command_line().grammar;
  if (!has_failed) return command->parts.without(grammar.named(Role::names_a_file)).words();

  TypedCommand parts = command->parts;
  const Strings now = stamps_of_files(*command);
  for (std::size_t place = 0; place < std::min(now.size(), call.files_after.size()); ++place) {
    const TypedOption& option = command->parts.options[place];
    if (now[place].empty()) continue;
    if (now[place] != call.files_after[place]) {
      parts = parts.with_replaced(option, {NamedFiles(command->command_line()).with_fresh_name(option)});
    } else if (call.files_before[place].empty() && option.name != "log-file" &&
               !parts.has("force-overwrite")) {
      parts = parts.with_added({"force-overwrite", "",
                                grammar.is_flag("force-overwrite") ? Strings{"-f"} : Strings{"-f", "true"}});
    }
  }
  return parts.words() == command->parts.words() ? call.words : parts.words();
}

void aim_at(const Strings& words, const RecordedCall& call, Job& job) {
  Target& target = job.target;
  take_program(words, words, target);
  target.profiler_path = words[target.wrapper.size()];
  target.input_path = has_input(call.input_path) ? call.input_path : "";
  target.input_name.clear();
}

// A journal's results count for the call only while all of this is the same.
std::string journal_key_of(const RecordedCall& call, const Job& job, const Environment& own) {
  Strings facts = change_between(own, environment_of({}));
  append(facts, {call.folder, call.place});
  for (const auto& each : {identity_of(job.target), code_files_of({.program = call.words})})
    append(facts, change_between({}, each));
  return fingerprint_of(facts);
}

void tell_of_script(const RecordedCall& call, std::size_t number, const std::filesystem::path& home,
                    Report& report) {
  const bool is_here = home == call.folder;
  for (auto& file : report.files) {
    if (!is_here) file = (std::filesystem::path(call.folder) / file).lexically_normal();
  }
  Strings& typed = report.target.typed_command;
  for (Remedy& remedy : report.remedies) {
    if (remedy.commands.size() != 1 || !contains(remedy.commands[0], typed[report.target.wrapper.size()]))
      continue;
    // The script needs no option that is there only for our sake.
    Strings mended = remedy.commands[0];
    const Strings clocks{"--clock-control", "none"};
    const auto added = std::search(mended.begin(), mended.end(), clocks.begin(), clocks.end());
    if (added != mended.end() && !contains(typed, clocks[0])) mended.erase(added, added + 2);
    const Strings steps = words_to_change(typed, mended);
    if (!steps.empty())
      remedy.changes.push_back(say("In the script, {}.", private_text(join(steps, ", and "))));
  }
  typed = call.words;
  report.notes.push_back(
      say("This is the script's call {}, `{}`. It was diagnosed after the script had ended, in {} and with "
          "the script's variables{}.",
          std::to_string(number), private_text(shell_join(typed)),
          private_text(is_here ? "this folder" : call.folder),
          report.target.input_path.empty() ? "" : " and input"));
}

class CallAnswerer {
 public:
  CallAnswerer(const RecordedCall& call, std::size_t number, Job job, const RuleBase& rules)
      : call_(call), job_(std::move(job)), rules_(rules), answer_{{number, call.words, call.folder}} {}

  CallAnswer answer() {
    if (call_.is_of_later_run)
      return out_of_reach(
          say("the script did not get to it in its first run, and only that run has the shim"));
    if (call_.place.empty())
      return out_of_reach(say("the script names the profiler by its path, or sets a PATH of its own"));
    if (!call_.has_ended || call_.result.was_signalled)
      return out_of_reach(say("it was ended from outside before it had finished, as `timeout` does"));

    const std::filesystem::path home = std::filesystem::current_path();
    const Environment own = environment_of({});
    const std::optional<Message> obstacle =
        enters_a_container(call_.words) && !backend_run_by(call_.words[0])
            ? say("it ran inside a container or on another machine, where metric-bisect has to be installed")
            : obstacle_to(call_, job_.target);
    const CallSurroundings surroundings(obstacle ? home.string() : call_.folder,
                                        variables_for(call_, job_.target));
    try {
      if (!obstacle) aim_at(call_.words, call_, job_);
      const Outcome& outcome = answer_.call.outcome = outcome_of_call(call_, job_, rules_);
      if (outcome.succeeded() && !job_.collects && !job_.wants_timeline &&
          (obstacle || !has_left_empty_report(call_, job_, rules_)))
        return std::move(answer_);
      if (obstacle) return out_of_reach(*obstacle);
      job_.has_its_files = outcome.succeeded();
      job_.key_in_journal = journal_key_of(call_, job_, own);
      aim_at(with_files_as_they_were(call_, outcome.failed()), call_, job_);
      Report& report = answer_.diagnosis.emplace(diagnose(job_, rules_)).report;
      tell_of_script(call_, answer_.call.number, home, report);
      return judge(report);
    } catch (const UserError& error) {
      return out_of_reach(say("{}", private_text(error.what())));
    }
  }

 private:
  CallAnswer judge(const Report& report) {
    ScriptCall& call = answer_.call;
    const bool has_stopped = report.stop && report.stop->can_be_resumed();
    // A call that worked may still miss kernels, which only its diagnosis shows.
    const bool has_lost_its_files = report.verdict == Verdict::of(Category::application) ||
                                    report.verdict == Verdict::of(Category::setup);
    if (has_stopped || (call.outcome.failed() ? !report.verdict.is_ok() &&
                                                    repeats(report, call.outcome, call_.result.output, rules_)
                                              : !has_lost_its_files)) {
      call.state = report.verdict.is_ok() ? CallState::worked : CallState::diagnosed;
      return std::move(answer_);
    }
    call.state = CallState::not_repeated;
    add_note(call.outcome.failed() ? say("It no longer fails that way, now that the script has ended. The "
                                         "script may have removed or changed its files")
                                   : say("It fails now that the script has ended, so it has no rows. The "
                                         "script may have removed or changed its files"));
    return std::move(answer_);
  }

  CallAnswer out_of_reach(const Message& reason) {
    answer_.call.state = CallState::not_reached;
    add_note(say("It could not be reached: {}", Argument{reason.sentence, reason.public_sentence}));
    return std::move(answer_);
  }

  void add_note(Message what) {
    const ScriptCall& call = answer_.call;
    for (std::string* sentence : {&what.sentence, &what.public_sentence}) {
      if (sentence->ends_with('.')) sentence->pop_back();
    }
    const Message failed = call.outcome.failed()
                               ? say(", which failed with \"{}\"", private_text(call.outcome.message))
                               : Message{};
    const Strings ours{"metric-bisect", "diagnose", "--"};
    const std::optional<ProfilerCommand> command = profiler_command_in(call.command);
    const std::size_t profiler = command ? command->parts.wrapper.size() : call.command.size() - 1;
    const bool is_inside = enters_a_container(
        {call.command.begin(), call.command.begin() + static_cast<std::ptrdiff_t>(profiler)});
    answer_.notes.push_back(
        say("The script calls `{}`{}. {}. To diagnose it, write this in its place in the script:",
            private_text(shell_join(call.command)), Argument{failed.sentence, failed.public_sentence},
            Argument{what.sentence, what.public_sentence})
            .with_command(run_inside(call.command, is_inside ? profiler : 0, ours)));
  }

  const RecordedCall& call_;
  Job job_;
  const RuleBase& rules_;
  CallAnswer answer_;
};

}  // namespace

CallAnswer answer_call(const RecordedCall& call, std::size_t number, Job job, const RuleBase& rules) {
  return CallAnswerer(call, number, std::move(job), rules).answer();
}

}  // namespace metric_bisect
