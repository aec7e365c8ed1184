#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

#include "tables/csv.h"
#include "tables/layout_translator.h"

namespace metric_bisect {
namespace {

class NsysSummary : public LayoutTranslator {
 public:
  explicit NsysSummary(RecordSink sink) : sink_(std::move(sink)) {}

  void take_line(std::string_view line) override {
    static const RE2 heading(R"re((?i)^\W*Time \(%\)"?([,;\t]| {2,})\s*"?Total Time \((\w+)\))re",
                             RE2::Latin1);
    if (std::string separator; RE2::PartialMatch({line.data(), line.size()}, heading, &separator, &unit_)) {
      separator_ = separator[0];
      headings_ = cells_of(lower(line));
      // nsys's other summaries, of API calls, copies and ranges, lack one of these.
      if (!contains(headings_, "instances") || !contains(headings_, "name")) return headings_.clear();
      return sink_({"Device", "Kernel", "Grid Size", "Block Size", "Invocations", "Metric Name",
                    "Metric Unit", "Min", "Max", "Avg", "Total"});
    }
    if (headings_.empty()) return;
    const Strings cells = cells_of(line);
    if (cells.size() != headings_.size() || cells[0].find_first_of("0123456789") != 0) return;
    const auto cell = [&](std::string_view start) {
      const auto found = std::find_if(headings_.begin(), headings_.end(),
                                      [&](const std::string& name) { return name.starts_with(start); });
      return found == headings_.end() ? "" : cells[static_cast<std::size_t>(found - headings_.begin())];
    };
    sink_({"", cell("name"), cell("gridxyz"), cell("blockxyz"), cell("instances"), "Duration", unit_,
           cell("min"), cell("max"), cell("avg"), cell("total time")});
  }

 private:
  Strings cells_of(std::string_view line) const {
    if (separator_ != ' ') return split_record(line, separator_);
    std::string text(trim(line));
    RE2::GlobalReplace(&text, " {2,}", "\t");
    return split(text, "\t");
  }

  RecordSink sink_;
  Strings headings_;
  std::string unit_;
  char separator_ = ',';
};

}  // namespace

std::unique_ptr<LayoutTranslator> translate_nsys_summary(RecordSink sink) {
  return std::make_unique<NsysSummary>(std::move(sink));
}

}  // namespace metric_bisect
