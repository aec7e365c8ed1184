#include "store/release_1.h"

namespace metric_bisect {
namespace {

// In each of those sentences, the private part runs from `start` to the end.
void mark_private_tail(Argument& sentence, std::string_view start) {
  const std::size_t at = sentence.text.find(start);
  if (at != std::string::npos) sentence.redacted = sentence.text.substr(0, at) + " " + kRedacted;
}

void mark_private_tails(Messages& messages, std::string_view start) {
  for (Message& message : messages) {
    for (Argument& sentence : message.arguments) mark_private_tail(sentence, start);
  }
}

}  // namespace

Report with_redacted_forms(Report report) {
  if (!report.tool_version.empty() && !report.tool_version.starts_with("1.")) return report;
  if (report.stop && !report.target.launcher.empty()) mark_private_tail(report.stop->detail, " (");
  mark_private_tails(report.notes, " /");
  for (Finding& finding : report.findings) mark_private_tails(finding.fixes, " sudo ");
  return report;
}

}  // namespace metric_bisect
