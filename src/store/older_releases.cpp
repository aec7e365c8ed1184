#include "store/older_releases.h"

#include <string_view>

namespace metric_bisect {
namespace {

// In each of those sentences, the private part runs from `start` to the end.
std::string without_tail(const std::string& sentence, std::string_view start) {
  const std::size_t at = sentence.find(start);
  return at == std::string::npos ? sentence : sentence.substr(0, at) + " " + kRedacted;
}

void mark_private_tails(Messages& messages, std::string_view start) {
  for (Message& message : messages) message.public_sentence = without_tail(message.public_sentence, start);
}

void upgrade_release_1(Report& report) {
  if (report.stop && report.stop->saved_sentence && !report.target.launcher.empty())
    report.stop->saved_sentence->redacted = without_tail(report.stop->saved_sentence->text, " (");
  mark_private_tails(report.notes, " /");
  for (Finding& finding : report.findings) {
    mark_private_tails(finding.fixes, " sudo ");
    const auto* breaks = finding.as<BreaksProgram>();
    if (breaks != nullptr && !breaks->kernel.empty() && !contains(as_paragraph(finding.cause), "Kernel: "))
      finding.cause.push_back(say("Kernel: {}", private_text(breaks->kernel)));
  }
}

// Before release 4 a plan did not say how it is collected. It held for the command of the first remedy, if
// any.
Strings collect_arguments_for(const Report& report) {
  const Target& target = report.target;
  Strings words = target.input_name.empty() ? Strings{} : Strings{"--stdin", target.input_name};
  append(words, {"--out", "data.csv", "--"});
  const bool was_corrected = !target.typed_command.empty() && !report.redacted && !report.remedies.empty() &&
                             !report.remedies[0].commands.empty();
  const Strings& program = was_corrected ? report.remedies[0].commands[0] : users_command(target);
  append(words, program.empty() ? Strings{"./app"} : program);
  return words;
}

}  // namespace

Report upgraded(Report report) {
  const std::string release = report.tool_version.substr(0, report.tool_version.find('.'));
  if (report.plan && parse_integer(release).value_or(1) < 4)
    report.plan->collect_arguments = collect_arguments_for(report);
  if (report.tool_version.empty() || report.tool_version.starts_with("1.")) upgrade_release_1(report);
  for (ProbeRecord& probe : report.probes)
    probe.is_repeat = probe.is_repeat || (probe.control && probe.control->sentence == "repeated control");
  return report;
}

std::string without_matching_fingerprints(std::string program,
                                          const std::map<std::string, std::string>& files) {
  for (const auto& [name, print] : files)
    program = replace_all(program, " [" + print.substr(0, print.find(' ')) + "]", "");
  return program;
}

}  // namespace metric_bisect
