#include "report/markdown.h"

#include <fmt/format.h>

#include "report/reproducer.h"
#include "report/text.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kMostReproducers = 3;

}  // namespace

std::string fenced(const std::string& text, std::string_view language) {
  std::string fence = "```";
  while (contains(text, fence)) fence += fence;
  return fmt::format("{0}{1}\n{2}{0}\n", fence, language, printable(text));
}

std::string to_markdown(const Report& report, const std::string& path) {
  Strings parts{fmt::format("## metric-bisect: {}\n", name_of(report.verdict)), fenced(to_text(report, ""))};
  Strings reproducers;
  for (std::size_t place = 0; place < report.findings.size() && reproducers.size() < kMostReproducers;
       ++place) {
    const auto reproducer = reproducer_of(report.findings[place], report, name_for_reader(path));
    if (!reproducer) continue;
    const std::string which = report.findings.size() > 1 ? fmt::format(" finding {}", place + 1) : "";
    reproducers.push_back(
        fmt::format("### To reproduce{}\n\n{}", which, fenced(reproducer->text, reproducer->language)));
  }
  append(parts, reproducers);
  append(parts, {"### Versions\n", fenced(format_rows(fact_rows(report), ""))});
  return join(parts, "\n");
}

}  // namespace metric_bisect
