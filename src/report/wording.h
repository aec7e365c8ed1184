// The sentences that text, Markdown and HTML share. They hold untrusted text: each format escapes them.
#pragma once

#include <string>
#include <vector>

#include "model/report.h"

namespace metric_bisect {

struct Line {
  enum class Style {
    prose,
    row,  // of a table
    command,
  };
  std::string text;
  Style style = Style::prose;
};

// A labelled part of the answer. The first line says most.
struct Passage {
  std::string label;
  std::vector<Line> lines;
  std::vector<std::size_t> evidence;  // the probes that show it
  const Finding* finding = nullptr;   // that it describes
  Strings names;                      // all of those that its lines cut short, for a format that has room
  bool is_plan = false;

  void add(std::string text, Line::Style style = Line::Style::prose) {
    lines.push_back({std::move(text), style});
  }
  void add(std::string_view prefix, const Messages& messages);
};

// "NVIDIA H200, CUPTI 13.0"
std::string title_of(const Target& target);
// Whether the headline is good news.
inline bool is_good_news(const Report& report) {
  return report.verdict.is_ok() && (!report.likeness || report.likeness->reproduced);
}
std::string headline(const Report& report);
// The findings, then the workaround, then the notes. `path` is where the report is saved, or empty.
std::vector<Passage> passages(const Report& report, const std::string& path);
std::string footer(const Report& report);
// Name, result and time of each control. Empty where the one control says nothing new.
std::vector<Strings> control_rows(const Report& report);
// What maintainers ask for, as name and value.
std::vector<Strings> fact_rows(const Report& report);

// "cupti-result 27"
std::string describe(const Signature& signature);
// "pass", or "fail (cupti-result 27)"
std::string describe(const Outcome& outcome);
// What to use in place of a name that does not exist.
std::string describe(const std::string& name, const Suggestion& suggestion);
// "lts, smsp, l1tex, sm and 14 more units", or the names themselves where they are few or have no units.
std::string describe_contents(const Strings& metrics);

}  // namespace metric_bisect
