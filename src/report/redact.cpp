#include "report/redact.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "model/kernel_name.h"
#include "profilers/backend.h"

namespace metric_bisect {
namespace {

void blank(std::string& text) {
  if (!text.empty()) text = kRedacted;
}

// A failure's own words come from a child, so only forms that cannot hold anything of the user's are kept.
template <class Failure>
void redact_failure(Failure& failure, const Target& target) {
  static const RE2 core_message(R"(cupti[A-Za-z0-9]+ failed: CUPTI_ERROR_[A-Z0-9_]+ \(\d+\))");
  static const RE2 result_code(
      R"(-?\d+(:\d+)?|SIG[A-Z0-9]+|(CUDA_ERROR|CUPTI_ERROR|NVPA_STATUS)_[A-Z0-9_]+)");
  if (!backend_of(target).is_library || !RE2::FullMatch(failure.message, core_message))
    failure.message.clear();
  if (!RE2::FullMatch(failure.signature.code, result_code)) failure.signature.code.clear();
}

void redact_versions(std::vector<VersionTrial>& trials, const Target& target) {
  for (VersionTrial& trial : trials) {
    blank(trial.path);
    redact_failure(trial.outcome, target);
  }
}

void redact_target(Target& target) {
  for (std::string* text :
       {&target.run, &target.launcher, &target.profiler_path, &target.nvperf_path, &target.input_name})
    blank(*text);
  target.selection = {.launch_count = target.selection.launch_count, .kill = target.selection.kill};
  target.wrapper.clear();
  if (!target.program.empty()) target.program = {kRedacted};
  if (!target.typed_command.empty()) target.typed_command = {std::string(backend_of(target).name), kRedacted};
}

// A list's path that was given without its @ has become a metric's name. Each such name gets a number.
class PathsAsNames {
 public:
  void replace(std::string& name) {
    if (name.find_first_of("/\\") == std::string::npos) return;
    name = numbered_.emplace(name, fmt::format("{}_{}", kRedacted, numbered_.size() + 1)).first->second;
  }

  void replace(Strings& names) {
    for (auto& name : names) replace(name);
  }

  void replace(Finding& finding) {
    auto* limit = std::get_if<CapacityLimit>(&finding.detail);
    if (Conflict* conflict = limit != nullptr ? &limit->example : std::get_if<Conflict>(&finding.detail)) {
      replace(conflict->minimal_set);
      for (Strings& set : conflict->also) replace(set);
    }
    if (auto* alone = std::get_if<FailsAlone>(&finding.detail)) replace(alone->metrics);
    if (auto* untold = std::get_if<CannotTell>(&finding.detail)) replace(untold->metrics);
    std::erase_if(finding.nearest, [&](const auto& entry) { return numbered_.contains(entry.first); });
  }

  void replace(Report& report) {
    replace(report.metrics);
    replace(report.smallest_failure);
    for (Strings& together : report.keep_together) replace(together);
    for (Finding& finding : report.findings) replace(finding);
    for (ProbeRecord& probe : report.probes) replace(probe.others);
    for (Remedy& remedy : report.remedies) replace(remedy.losses.metrics);
    for (Remedy& remedy : report.failed_remedies) replace(remedy.losses.metrics);
    for (Remark& remark : report.review.remarks) {
      replace(remark.metric);
      replace(remark.listed_as);
      remark.place = {};
    }
    if (!report.plan) return;
    for (PlanGroup& group : report.plan->groups) replace(group.metrics);
    for (Exclusion& excluded : report.plan->excluded) replace(excluded.metric);
  }

 private:
  std::map<std::string, std::string> numbered_;
};

// Numbers the kernels as the report lists them.
class KernelAliases {
 public:
  explicit KernelAliases(const std::vector<KernelSummary>& kernels) {
    for (const KernelSummary& kernel : kernels) numbers_.emplace(function_name(kernel.name), ++count_);
  }

  void replace(std::string& name) {
    if (name.empty()) return;
    const auto [entry, is_new] = numbers_.emplace(function_name(name), count_ + 1);
    if (is_new) ++count_;
    name = fmt::format("kernel_{}", entry->second);
  }

  void replace(Strings& names) {
    for (auto& name : names) replace(name);
  }

 private:
  std::map<std::string, std::size_t> numbers_;
  std::size_t count_ = 0;
};

void redact_finding(Finding& finding, const Target& target, KernelAliases& kernels) {
  redact_failure(finding, target);
  redact_versions(finding.versions, target);
  finding.kernel_log.clear();
  finding.cause = redacted(finding.cause);
  finding.fixes = redacted(finding.fixes);
  if (auto* breaks = std::get_if<BreaksProgram>(&finding.detail)) {
    kernels.replace(breaks->kernel);
    kernels.replace(breaks->kernels);
  }
  if (auto* missed = std::get_if<MissedKernels>(&finding.detail)) kernels.replace(missed->kernels);
  if (auto* environment = std::get_if<BadEnvironment>(&finding.detail)) {
    for (auto& entry : environment->entries) entry = entry.substr(0, entry.find('=') + 1) + kRedacted;
  }
  auto* bad = std::get_if<BadOptions>(&finding.detail);
  for (std::size_t i = 0; bad != nullptr && i < bad->options.size(); ++i) {
    // Only the option's name is kept. A short option may have its value joined to it.
    std::string name;
    RE2::PartialMatch(bad->options[i], R"(^(--[a-z-]+|-\w))", &name);
    bad->options[i] = name == bad->options[i] ? name : fmt::format("{} {}", name, kRedacted);
  }
}

void redact_remedies(std::vector<Remedy>& remedies, const Target& target, KernelAliases& kernels) {
  for (Remedy& remedy : remedies) {
    remedy.changes = redacted(remedy.changes);
    remedy.losses.others = redacted(remedy.losses.others);
    for (auto& option : remedy.losses.options) option = kRedacted;
    remedy.commands = {{kRedacted}};
    kernels.replace(remedy.losses.kernels);
    redact_failure(remedy.outcome, target);
  }
}

}  // namespace

Report redacted(Report report) {
  report.redacted = true;
  report.invocation = {"metric-bisect", std::string(kTaskNames.of(report.task)), kRedacted};
  report.machine.erase("CUDA_VISIBLE_DEVICES");
  redact_target(report.target);
  redact_versions(report.versions, report.target);
  if (report.stop) report.stop = redacted(*report.stop);
  report.notes = redacted(report.notes);
  report.resume_command.clear();
  if (report.likeness)
    report.likeness = {report.likeness->reproduced, redacted(report.likeness->answer),
                       redacted(report.likeness->their_fixes)};
  KernelAliases kernels(report.kernels);
  for (Finding& finding : report.findings) redact_finding(finding, report.target, kernels);
  for (auto& file : report.files) file = kRedacted;
  for (Finding& finding : report.findings) finding.reproducer.clear();
  if (report.plan && !report.plan->collect_arguments.empty())
    report.plan->collect_arguments = {"--out", "data.csv", "--",
                                      report.target.program.empty() ? "./app" : kRedacted};
  redact_remedies(report.remedies, report.target, kernels);
  redact_remedies(report.failed_remedies, report.target, kernels);
  for (std::size_t i = 0; i < report.kernels.size(); ++i)
    report.kernels[i].name = fmt::format("kernel_{}", i + 1);
  for (ProbeRecord& probe : report.probes) {
    probe.command.clear();
    if (probe.control) probe.control = redacted(*probe.control);
    redact_failure(probe.outcome, report.target);
  }
  for (ScriptCall& call : report.calls) {
    call.command = {kRedacted};
    blank(call.folder);
    redact_failure(call.outcome, report.target);
    if (call.report) call.report = std::make_shared<Report>(redacted(*call.report));
  }
  PathsAsNames().replace(report);
  return report;
}

}  // namespace metric_bisect
