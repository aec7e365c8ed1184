#include "scripts/script_diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/installation.h"
#include "base/limits.h"
#include "environment/toolkit.h"
#include "probing/executor.h"
#include "probing/identity.h"
#include "probing/machine.h"
#include "process/stopwatch.h"
#include "profilers/observation.h"
#include "profilers/wrapper.h"
#include "report/remedy_wording.h"
#include "scripts/call_diagnosis.h"
#include "scripts/recording.h"
#include "tables/kernel_summary.h"
#include "tables/trace_join.h"

namespace metric_bisect {
namespace {

bool is_journal_of_script(const std::string& path) {
  std::string header;
  std::getline(std::ifstream(path), header);
  return contains(header, R"("target":"script")");
}

std::shared_ptr<Journal> open_journal_of_script(const Job& job) {
  return std::make_shared<Journal>(
      job.journal, Journal::Identity{{"target", "script"}, {"program", shell_join(job.target.program)}},
      code_files_of(job.target));
}

// What a script prints need not be what has ended it, so only its status is told.
ProbeRecord first_run_of(const Recording& recording, const Job& job, const RuleBase& rules) {
  Finished finished = recording.finished;
  if (recording.calls_a_profiler()) finished.tail.clear();
  return {.stage = Stage::alone,
          .control = say("your command, as it is"),
          .outcome = recording.stop                ? Outcome{.status = Status::cannot_tell}
                     : finished.ending.succeeded() ? Outcome{}
                                                   : failure_of({finished, classify(rules, finished.tail)}),
          .seconds = finished.seconds,
          .command = job.target.program,
          .program_runs = 1};
}

void put_first(const ProbeRecord& probe, Report& report) {
  report.probes.insert(report.probes.begin(), probe);
  const auto move_evidence = [](auto& all) {
    for (auto& each : all) {
      for (std::size_t& place : each.evidence) ++place;
    }
  };
  move_evidence(report.findings);
  move_evidence(report.remedies);
  move_evidence(report.failed_remedies);
  if (report.plan) move_evidence(report.plan->groups);
}

// Two calls are one question if all that they were given, and all that came of it, is the same.
Strings question_of(const RecordedCall& call) {
  Strings facts = call.words;
  append(facts, {call.folder, std::to_string(call.result.ending.code),
                 fingerprint(read_if_present(call.input_path, limits::kListBytes)),
                 contains(call.result.output, "==WARNING==") ? "warns" : ""});
  append(facts, change_between({}, changed_by({"-u", "_", "-u", "OLDPWD"}, call.environment)));
  return facts;
}

// One table for all calls, with the number of each row's call in a column.
void add_rows_of_call(Collection rows, std::size_t number, Collection& all) {
  rows.merged.table.is_cut_short = rows.failure.failed();
  Merged own = rows.trace ? join_launches(std::move(rows.merged), rows.trace, rows.trace_has_own_run)
                          : std::move(rows.merged);
  if (rows.has_unasked_time && !rows.trace) own.drop_column(kTimeMetric);
  Table table{.columns = own.table.columns};
  table.columns.push_back({"call"});
  own.for_each_row([&](const Row& row, std::size_t /*occurrence*/, const Strings& /*missing_from*/) {
    table.rows.push_back(row);
    table.rows.back().values.set(table.columns.size() - 1, std::to_string(number));
  });
  add_rows(std::move(table), fmt::format("call {}", number), all.merged);
  for (const auto& problem : own.problems)
    all.merged.problems.push_back(fmt::format("call {}: {}", number, problem));
}

// It is about the profiler that the words name.
Report report_without_diagnosis(const Job& job, const Strings& words) {
  Report report{
      .tool_version = std::string(product_version()), .target = job.target, .machine = describe_machine()};
  const auto named = std::find_if(words.begin(), words.end(), backend_run_by);
  report.target.profiler = named == words.end() ? ProfilerKind::ncu : backend_run_by(*named)->kind;
  report.target.profiler_path.clear();
  return report;
}

class ScriptDiagnoser {
 public:
  ScriptDiagnoser(const Job& job, const Recording& recording, std::shared_ptr<Journal> journal,
                  const RuleBase& rules)
      : job_(job), recording_(recording), rules_(rules), for_calls_(job), stop_(recording.stop) {
    Target& target = for_calls_.target;
    if (backend_of(target).is_library && !target.profiler_path.empty())
      target.helper_cupti = find_cupti(target.profiler_path);
    for_calls_.other_versions.clear();
    for_calls_.journal.clear();
    for_calls_.journal_of_script = std::move(journal);
    if (job.max_seconds) for_calls_.max_seconds = *job.max_seconds - recording.finished.seconds;
  }

  Diagnosis run() {
    answer_calls();
    const auto has_fault = [](const CallAnswer& answer) { return answer.call.state == CallState::diagnosed; };
    const auto first_fault = std::find_if(answers_.begin(), answers_.end(), has_fault);
    const Strings first_words =
        answers_.empty() ? Strings{recording_.missing_profiler} : answers_[0].call.command;
    Diagnosis whole{first_fault == answers_.end() ? report_without_diagnosis(job_, first_words)
                                                  : first_fault->diagnosis.value_or(Diagnosis{}).report};
    Report& report = whole.report;
    put_first(first_run_of(recording_, job_, rules_), report);
    for (auto answer = answers_.begin(); answer != answers_.end(); ++answer)
      add_call(*answer, answer == first_fault, whole);
    add_ending(report);
    // A script whose last call has failed passes that failure on, which says nothing of further calls.
    if (job_.collects && report.probes[0].outcome.failed() && !answers_.empty() &&
        answers_.back().call.outcome.succeeded())
      whole.losses.others.push_back(say("It has no rows for any call that the script did not get to."));
    if (stop_ && stop_->can_be_resumed()) whole.unsaved_journal = for_calls_.journal_of_script->text();
    return whole;
  }

 private:
  void answer_calls() {
    std::set<Strings> asked;
    for (std::size_t number = 1; const RecordedCall& call : recording_.calls) {
      const bool is_new = asked.insert(question_of(call)).second || job_.collects;
      if (is_new && !stop_) stop_ = stop_of([&] { answer(call, number); });
      if (is_new && (answers_.empty() || answers_.back().call.number != number))
        answers_.push_back({{number, call.words, call.folder, CallState::left}});
      ++number;
    }
  }

  void answer(const RecordedCall& call, std::size_t number) {
    const std::optional<Diagnosis>& diagnosis =
        answers_.emplace_back(answer_call(call, number, for_calls_, rules_)).diagnosis;
    if (!diagnosis) return;
    const Report& report = diagnosis->report;
    if (for_calls_.max_probes)
      *for_calls_.max_probes -= std::min(report.probes.size(), *for_calls_.max_probes);
    if (for_calls_.max_seconds) *for_calls_.max_seconds -= report.seconds;
    if (report.stop && report.stop->can_be_resumed()) throw Stopped(*report.stop);
  }

  void add_call(CallAnswer& answer, bool is_the_report, Diagnosis& whole) const {
    Report& report = whole.report;
    ScriptCall& call = report.calls.emplace_back(answer.call);
    for (const Message& note : answer.notes) add_once(report.notes, note);
    if (job_.collects) add_rows_of(answer, whole);
    // A timeline is of one program: that of the report's call, or else of the first that was traced.
    if (answer.diagnosis && answer.diagnosis->timeline && (is_the_report || !whole.timeline))
      whole.timeline = answer.diagnosis->timeline;
    if (!answer.diagnosis || is_the_report) return;
    const Report& own = answer.diagnosis->report;
    if (call.state == CallState::diagnosed) call.report = std::make_shared<Report>(own);
    append(report.files, own.files);
    report.resumed_probes += own.resumed_probes;
    ProbeRecord& runs = report.probes.emplace_back(ProbeRecord{
        .stage = Stage::typed,
        .control = say("call {}, in {}", std::to_string(call.number), count_of(own.probes.size(), "probe")),
        .outcome = own.findings.empty() ? Outcome{} : outcome_of(own.findings[0]),
        .seconds = own.seconds});
    for (const ProbeRecord& probe : own.probes) runs.program_runs += probe.program_runs;
  }

  void add_rows_of(CallAnswer& answer, Diagnosis& whole) const {
    const bool is_answered =
        answer.call.state == CallState::worked || answer.call.state == CallState::diagnosed;
    const std::string number = std::to_string(answer.call.number);
    if (!is_answered || !answer.diagnosis || !answer.diagnosis->collection)
      return whole.losses.others.push_back(say("It has no rows for call {}.", number));
    Diagnosis& own = *answer.diagnosis;
    if (answers_.size() == 1) {
      whole.collection = own.collection;
      whole.losses = own.losses;
      return;
    }
    own.losses.options.clear();
    if (own.losses.lacks_data())
      whole.losses.others.push_back(say("Call {}: {}", number, join(describe(own.losses), " ")));
    if (!whole.collection) whole.collection = std::make_shared<Collection>();
    add_rows_of_call(std::move(*own.collection), answer.call.number, *whole.collection);
  }

  bool has_call_that_is(CallState state) const {
    return std::any_of(answers_.begin(), answers_.end(),
                       [&](const CallAnswer& answer) { return answer.call.state == state; });
  }

  void add_ending(Report& report) const {
    report.invocation = job_.invocation;
    const Outcome script = report.probes[0].outcome;
    if (!recording_.missing_profiler.empty()) report.findings.push_back(finding_for_missing_profiler());
    if (script.failed()) {
      report.notes.push_back(say(
          "The script failed ({}). If that cut it short, the answer lacks its later calls.", script.message));
      const bool all_worked = std::all_of(answers_.begin(), answers_.end(), [](const CallAnswer& each) {
        return each.call.state == CallState::worked;
      });
      if (all_worked && report.findings.empty())
        report.findings.push_back({.category = Category::application,
                                   .signature = script.signature,
                                   .message = script.message,
                                   .cause = cause_of_late_failure(),
                                   .fixes = {say("Mend the script, and diagnose it again.")},
                                   .evidence = {0}});
    }
    if (job_.collects && has_call_that_is(CallState::worked))
      report.notes.push_back(
          say("The rows come from running each call again, with its files as the script has left them."));

    if (stop_) {
      report.stop = stop_;
    } else if (report.findings.empty() && has_call_that_is(CallState::not_reached)) {
      report.stop = {StopReason::call_not_reached};
    } else if (report.findings.empty() && has_call_that_is(CallState::not_repeated)) {
      report.stop = {StopReason::call_not_repeated};
    }
    report.verdict = report.stop               ? Verdict::inconclusive()
                     : report.findings.empty() ? Verdict{}
                                               : Verdict::of(report.findings[0].category);
  }

  Messages cause_of_late_failure() const {
    Messages cause{say("The script failed after its profiler calls had worked.")};
    if (const Strings lines = split(recording_.finished.tail, "\r\n"); !lines.empty())
      cause.push_back(
          say("The last line that it printed was: {}", private_text(clip(printable(lines.back()), 300))));
    return cause;
  }

  Finding finding_for_missing_profiler() const {
    const std::string& name = recording_.missing_profiler;
    const std::string installed = find_profiler_program(name, "");
    return {.category = Category::setup,
            .signature = {"no-profiler"},
            .message = "cannot find " + name,
            .cause = {say("The script calls {}, and does not find it.", name)},
            .fixes = {installed.empty() ? say("Install {}, and put its folder on PATH.", name)
                                        : say("It is installed as {}. Put that folder on the script's PATH.",
                                              private_text(installed))},
            .evidence = {0}};
  }

  const Job& job_;
  const Recording& recording_;
  const RuleBase& rules_;
  Job for_calls_;
  std::optional<Stop> stop_;
  std::vector<CallAnswer> answers_;
};

// What the probes show of a command that starts a profiler is about two profilers at once, and is dropped.
Diagnosis diagnose_unless_it_calls(const Job& job, const RuleBase& rules) {
  Diagnosis diagnosis;
  const std::vector<RecordedCall> calls =
      calls_during(job, [&](const Job& watched) { diagnosis = diagnose(watched, rules); });
  if (calls.empty()) return diagnosis;
  Report report = report_without_diagnosis(job, calls[0].words);
  report.invocation = job.invocation;
  report.seconds = diagnosis.report.seconds;
  ProbeRecord& runs = report.probes.emplace_back(ProbeRecord{.stage = Stage::alone,
                                                             .control = say("your command, as the program"),
                                                             .outcome = {.status = Status::cannot_tell},
                                                             .seconds = report.seconds});
  for (const ProbeRecord& probe : diagnosis.report.probes) runs.program_runs += probe.program_runs;
  for (const RecordedCall& call : calls) {
    const CallAnswer answer = answer_call(call, report.calls.size() + 1, job, rules);
    report.calls.push_back(answer.call);
    append(report.notes, answer.notes);
  }
  report.stop = {StopReason::call_not_reached};
  report.verdict = Verdict::inconclusive();
  return {report};
}

Diagnosis diagnose_as_program(Job job, const Recording& recording, const RuleBase& rules) {
  const ProbeRecord first_run = first_run_of(recording, job, rules);
  job.has_ended_well =
      recording.finished.ending.kind == Ending::Kind::exited && first_run.outcome.succeeded();
  if (job.max_seconds) *job.max_seconds -= recording.finished.seconds;
  Diagnosis diagnosis = diagnose_unless_it_calls(job, rules);
  put_first(first_run, diagnosis.report);
  if (!recording.stop && diagnosis.report.calls.empty())
    diagnosis.report.notes.push_back(say(
        "Your command {} in its first run, so it is taken for the program, and {} is tried on it.",
        first_run.outcome.failed() ? "failed before it had called any profiler" : "called no profiler",
        backend_of(job.target).is_library ? "metric-bisect's own collector" : backend_of(job.target).name));
  return diagnosis;
}

}  // namespace

Diagnosis diagnose_script_or_program(const Job& job, const RuleBase& rules) {
  // Any other journal shows that the command was found to be a program.
  const bool is_resumed = has_input(job.journal);
  if (!may_be_script(job.target.program)) return diagnose(job, rules);
  if (is_resumed && !is_journal_of_script(job.journal)) return diagnose_unless_it_calls(job, rules);

  const Clock::time_point start = Clock::now();
  if (!job.journal.empty()) require_writable(job.journal);
  const std::shared_ptr<Journal> journal = is_resumed ? open_journal_of_script(job) : nullptr;
  const Recording recording = record(job);
  Diagnosis diagnosis =
      recording.calls_a_profiler() || (is_resumed && recording.stop)
          ? ScriptDiagnoser(job, recording, journal ? journal : open_journal_of_script(job), rules).run()
          : diagnose_as_program(job, recording, rules);
  if (!recording.restored_files.empty())
    diagnosis.report.notes.push_back(
        say("The script saved a temporary path of the shim's in {}. The real path is there now.",
            private_text(abbreviate(recording.restored_files, 3))));
  if (recording.finished.workers_were_ended) add_once(diagnosis.report.notes, note_on_ended_workers());
  diagnosis.report.seconds = seconds_since(start);
  return diagnosis;
}

}  // namespace metric_bisect
