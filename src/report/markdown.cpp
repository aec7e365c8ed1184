#include "report/markdown.h"

#include <fmt/format.h>

#include "report/reproducer.h"
#include "report/text.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

// Everything that comes from the report goes in a fence that it cannot close.
std::string fenced(const std::string& text, std::string_view language = "text") {
  std::string fence = "```";
  while (contains(text, fence)) fence += fence;
  return fmt::format("{0}{1}\n{2}{0}\n", fence, language, printable(text));
}

}  // namespace

std::string to_markdown(const Report& report) {
  Strings parts{fmt::format("## metric-bisect: {}\n", name_of(report.verdict)), fenced(to_text(report, ""))};
  if (const auto reproducer = reproducer_of(report))
    append(parts, {"### To reproduce\n", fenced(reproducer->text, reproducer->language)});
  append(parts, {"### Versions\n", fenced(format_rows(fact_rows(report), ""))});
  return join(parts, "\n");
}

}  // namespace metric_bisect
