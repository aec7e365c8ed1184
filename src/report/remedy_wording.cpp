#include "report/remedy_wording.h"

#include <fmt/format.h>

#include "profilers/backend.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMissingShown = 3;
constexpr std::size_t kMostCommandBytes = 2000;

std::string machine_fact(const Report& report, const char* name) {
  const auto fact = report.machine.find(name);
  return fact == report.machine.end() ? "" : fact->second;
}

const char* change_to_open_counters(const std::string& platform) {
  if (platform == "container")
    return "start my container with --cap-add=SYS_ADMIN (PERFMON is enough from driver 565), or set "
           "NVreg_RestrictProfilingToAdminUsers=0 for the host's nvidia module";
  if (platform == "wsl")
    return "allow all users under Developer > Manage GPU Performance Counters in the NVIDIA Control Panel on "
           "Windows";
  if (platform == "jetson") return "let me run the profiler as root, which Jetson boards require";
  return "put the line `options nvidia NVreg_RestrictProfilingToAdminUsers=0` in a file in /etc/modprobe.d, "
         "rebuild the initramfs and restart the machine";
}

}  // namespace

std::string describe_changes(const Remedy& remedy) {
  return remedy.changes.empty() ? "Collect the metrics as they are." : as_paragraph(remedy.changes);
}

Strings describe(const Losses& losses) {
  Strings sentences;
  if (!losses.metrics.empty())
    sentences.push_back(fmt::format("It has no values for {}.", abbreviate(losses.metrics, kMissingShown)));
  if (!losses.kernels.empty())
    sentences.push_back(fmt::format("It has no values for the {} {}.",
                                    losses.kernels.size() == 1 ? "kernel" : "kernels",
                                    abbreviate(losses.kernels, kMissingShown)));
  append(sentences, to_text(losses.others));
  append(sentences, to_text(losses.unchecked));
  if (!losses.options.empty())
    sentences.push_back(fmt::format("It runs without `{}`.", join(losses.options, " ")));
  return sentences;
}

std::string describe_result(const Remedy& remedy) {
  Strings sentences{"This was not tested."};
  if (remedy.verified)
    sentences = {remedy.losses.empty() ? "This was tested, and nothing is lost." : "This was tested."};
  append(sentences, describe(remedy.losses));
  append(sentences, to_text(remedy.additions));
  return join(sentences, " ");
}

std::string describe_failure(const Remedy& remedy) {
  const std::string line = remedy.outcome.message.empty() ? describe(remedy.outcome) : remedy.outcome.message;
  return fmt::format("{}: {}", remedy.refused ? "The profiler refused it, so it was not tried" : "It failed",
                     line);
}

bool fits_on_screen(const Remedy& remedy) {
  std::size_t bytes = 0;
  for (const Strings& command : remedy.commands) bytes += shell_join(command).size();
  return bytes > 0 && bytes <= kMostCommandBytes;
}

std::vector<Passage> remedy_passages(const Report& report, const std::string& path) {
  std::vector<Passage> all;
  for (const Remedy& remedy : report.remedies) {
    // With no change there is nothing to mend, and the plan says how to collect.
    if (remedy.changes.empty()) continue;
    const bool is_best = &remedy == report.remedies.data();
    if (is_best && report.plan && !fits_on_screen(remedy)) continue;
    Passage& passage = all.emplace_back(Passage{is_best ? "Fix" : "Or"});
    passage.add(describe_changes(remedy) + " " + describe_result(remedy));
    passage.evidence = remedy.evidence;
    if (report.redacted) continue;
    if (!fits_on_screen(remedy)) {
      passage.add(fmt::format("Its command is too long to print. It is under `remedies` in {}.",
                              path.empty() ? "the JSON report" : path));
      continue;
    }
    for (const Strings& command : remedy.commands) passage.add(shell_join(command), Line::Style::command);
  }
  for (const Remedy& remedy : report.failed_remedies) {
    const std::string change = remedy.changes.empty() ? "" : to_text(remedy.changes.back()) + " ";
    all.push_back({"Tried", {{change + describe_failure(remedy)}}, remedy.evidence});
  }
  return all;
}

std::string request_to_administrator(const Report& report, const Finding& finding) {
  std::string request;
  if (finding.category == Category::permission)
    request =
        fmt::format("The driver keeps the GPU's performance counters from ordinary users. Could you {}?",
                    change_to_open_counters(machine_fact(report, "platform")));
  if (finding.category == Category::busy && finding.signature.rule != "cupti-result")
    request =
        "Another program holds the GPU's performance counters. If it is DCGM, could you run `dcgmi profile "
        "--pause` while I profile, and `dcgmi profile --resume` afterwards?";
  if (request.empty()) return {};
  const std::string driver = machine_fact(report, "driver");
  return fmt::format(
      "I cannot profile on this machine ({}{}). It fails with \"{}\". {}",
      backend_of(report.target).is_users_command ? "with my own script" : title_of(report.target),
      driver.empty() ? "" : ", driver " + driver,
      finding.message.empty() ? describe(finding.signature) : finding.message, request);
}

}  // namespace metric_bisect
