#include "report/next_steps.h"

#include <fmt/format.h>

#include "base/error.h"

namespace metric_bisect {
namespace {

const char* advice_for(StopReason reason) {
  switch (reason) {
    case StopReason::interrupted:
    case StopReason::probe_budget:
    case StopReason::time_budget:
      return "Run it again with more room in its limits. With `--journal FILE`, a run that stops can be "
             "resumed.";
    case StopReason::launcher_failed:
      return "Check that the launcher can run a short job on a GPU node, and then run this again with the "
             "journal.";
    case StopReason::file_error:
      return "Make room in that folder, or set TMPDIR to another one, and then run this again with the "
             "journal.";
    case StopReason::command_could_not_tell:
    case StopReason::proof_could_not_tell:
      return "Run your command by hand with one metric, and find out why it exits with 125.";
    case StopReason::no_minimal_set:
    case StopReason::contradictions:
    case StopReason::stray_failure:
      return "The failure comes and goes. Run this again with `--repeat 5`, on a GPU that nothing else uses.";
    case StopReason::every_control_failed:
    case StopReason::machine_changed:
      return "Run `metric-bisect doctor` to check the machine. If it finds nothing, run your command by hand "
             "with "
             "one metric, and read its output.";
    case StopReason::too_many_faults:
      return "Make the changes that are named above, and diagnose that command.";
    case StopReason::call_not_reached:
    case StopReason::call_not_repeated:
      return "Change that line of the script as shown, and run the script by itself.";
    case StopReason::stored:
      return "Run the diagnosis again with `--verbose`, which shows each probe.";
  }
  broken_invariant("every reason to stop has advice", __FILE__, __LINE__);
}

}  // namespace

Passage next_step_after(const Stop& stop, const Strings& resume_command) {
  Passage passage{"Next", {{advice_for(stop.reason)}}};
  if (resume_command.empty()) return passage;
  if (stop.reason != StopReason::launcher_failed && stop.reason != StopReason::file_error)
    passage.lines = {
        {"This command goes on from the journal, in the folder where the run stopped. No finished probe is "
         "repeated."}};
  passage.add(shell_join(resume_command), Line::Style::command);
  return passage;
}

Passage general_next_step(const Report& report, const std::string& path) {
  if (report.verdict.is_ok() && !report.target.needs_gpu)
    return {"Next", {{"Collect these metrics from your program with `metric-bisect collect`, on a GPU."}}};
  if (report.verdict.is_ok())
    return {
        "Next",
        {{"Go on and profile. If another command fails, put `metric-bisect diagnose --` in front of it."}}};
  if (report.task == Task::check)
    return {"Next", {{"Run this again with `diagnose` in place of `check`, to find the cause and a fix."}}};
  if (!report.plan &&
      concerns_metrics(report.findings.empty() ? Category::unknown : report.findings[0].category))
    return {"Next", {{"Leave out or separate the metrics that are named above."}}};
  return {
      "Next",
      {{"No way round this was found. This command writes a summary to send to NVIDIA or to your support:"},
       {fmt::format("metric-bisect report {} --format markdown --redact",
                    shell_quote(path.empty() ? "report.json" : path)),
        Line::Style::command}}};
}

std::string describe(ExclusionReason reason) {
  switch (reason) {
    case ExclusionReason::fails_alone:
      return "Each fails even by itself, so no group can hold it. Either its name is wrong, or this device "
             "lacks the unit or hides it. Then only another GPU can give it.";
    case ExclusionReason::too_many_passes:
      return "Alone, each needs more passes than the limit. Raise `--max-passes` to get them.";
    case ExclusionReason::keep_together:
      return "They cannot be collected with the metrics that they must stay with. Take them out of "
             "`--keep-together` to get them.";
    case ExclusionReason::cannot_tell:
      return "Your command could not tell whether they work. Run it by hand with one of them to see why.";
    case ExclusionReason::not_in_format:
      return "The tool that the groups were made for has no name for them.";
    case ExclusionReason::opened:
      return "Each stands for several metrics, and those that work are in the groups under their own names.";
  }
  broken_invariant("every reason to leave a metric out has words", __FILE__, __LINE__);
}

std::string reason_for_group_count(const Report& report, const Plan& plan) {
  const std::size_t count = plan.groups.size();
  if (count <= 1)
    return count == 0 ? "No metric works, so there is no group."
                      : (plan.excluded.empty() ? "One group is enough: it worked whole."
                                               : "One group holds all that are not left out.");
  Strings sentences;
  if (report.max_passes)
    sentences.push_back(fmt::format("A group may need {} at most.",
                                    count_of(static_cast<std::size_t>(*report.max_passes), "pass")));
  for (const Finding& finding : report.findings) {
    if (const auto* limit = finding.as<CapacityLimit>())
      sentences.push_back(fmt::format("No more than {} work together.", count_of(limit->capacity, "metric")));
    if (const auto* conflict = finding.as<Conflict>(); conflict != nullptr && !conflict->minimal_set.empty())
      sentences.push_back(fmt::format("These fail together, so they cannot share a group: {}.",
                                      abbreviate(conflict->minimal_set, 4)));
  }
  sentences.push_back(
      plan.lower_bound >= count
          ? fmt::format("The probes show that fewer than {} groups cannot work.", count)
          : fmt::format("The search found {} groups, and did not prove that fewer cannot work.", count));
  return join(sentences, " ");
}

}  // namespace metric_bisect
