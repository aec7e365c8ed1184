#include "report/redact.h"

#include <fmt/format.h>

#include <algorithm>

namespace metric_bisect {
namespace {

constexpr const char* kRemoved = "REDACTED";

void blank(std::string& text) {
  if (!text.empty()) text = kRemoved;
}

// Only the core's "FUNCTION failed: CUPTI_ERROR_NAME (N)" is known to hold nothing of the user's.
void redact_message(std::string& message) {
  const Strings words = split(message, " ");
  const bool from_core = words.size() == 4 && words[0].starts_with("cupti") && words[1] == "failed:" &&
                         words[2].starts_with("CUPTI_ERROR_") && !contains(message, "/");
  if (!from_core) message.clear();
}

// Sentences of the product's own end with the path or command that they quote.
void cut_at(std::string& sentence, std::string_view start) {
  if (const std::size_t at = sentence.find(start); at != std::string::npos)
    sentence = fmt::format("{} {}", sentence.substr(0, at), kRemoved);
}

void redact_versions(std::vector<VersionTrial>& trials) {
  for (VersionTrial& trial : trials) {
    blank(trial.path);
    redact_message(trial.outcome.message);
  }
}

void redact_target(Target& target) {
  for (std::string* text :
       {&target.run, &target.launcher, &target.profiler_path, &target.nvperf_path, &target.input_path})
    blank(*text);
  target.selection = {.launch_count = target.selection.launch_count, .kill = target.selection.kill};
  if (!target.program.empty()) target.program = {kRemoved};
  if (!target.typed_command.empty()) target.typed_command = {target.profiler, kRemoved};
}

}  // namespace

Report redacted(Report report) {
  report.redacted = true;
  report.invocation = {"metric-bisect", report.command, kRemoved};
  report.machine.erase("CUDA_VISIBLE_DEVICES");
  redact_target(report.target);
  redact_versions(report.versions);
  cut_at(report.unfinished, " (");
  for (auto& note : report.notes) cut_at(note, " /");
  for (Finding& finding : report.findings) {
    redact_message(finding.message);
    redact_versions(finding.versions);
    // A program's own exception may be named after it.
    if (finding.signature.rule == "python-exception") finding.signature.code.clear();
    finding.kernel_log.clear();
    for (auto& fix : finding.fixes) cut_at(fix, " sudo ");
    const auto traced = std::find_if(report.kernels.begin(), report.kernels.end(),
                                     [&](const auto& kernel) { return kernel.name == finding.kernel; });
    if (!finding.kernel.empty())
      finding.kernel = fmt::format("kernel_{}", traced - report.kernels.begin() + 1);
  }
  for (std::size_t i = 0; i < report.kernels.size(); ++i)
    report.kernels[i].name = fmt::format("kernel_{}", i + 1);
  for (ProbeRecord& probe : report.probes) {
    probe.command.clear();
    redact_message(probe.outcome.message);
    if (probe.outcome.signature.rule == "python-exception") probe.outcome.signature.code.clear();
  }
  return report;
}

}  // namespace metric_bisect
