#include <fmt/format.h>
#include <re2/re2.h>

#include <map>
#include <utility>
#include <vector>

#include "tables/csv.h"
#include "tables/layout_translator.h"

namespace metric_bisect {
namespace {

class NsysTrace : public LayoutTranslator {
 public:
  explicit NsysTrace(RecordSink sink) : sink_(std::move(sink)) {}

  void take_line(std::string_view line) override {
    static const RE2 heading(R"re((?i)^\W*(?:API )?Start ?\(\w+\)"? *([,;\t| ]).*(?:GrdX|GridXYZ))re",
                             RE2::Latin1);
    if (std::string separator; RE2::PartialMatch({line.data(), line.size()}, heading, &separator)) {
      separator_ = separator[0];
      heading_ = line;
      columns_.clear();
      places_.clear();
      if (separator_ != ' ') take_heading();
    } else if (!heading_.empty() && places_.empty()) {
      take_rule(line);
    } else if (!places_.empty()) {
      take_row(cells_of(line));
    }
  }

 private:
  // As text, a cell may be blank, so the dashes under the headings give the columns.
  void take_rule(std::string_view line) {
    for (std::size_t at = line.find('-'); at != std::string_view::npos;
         at = line.find('-', line.find(' ', at)))
      columns_.push_back(at);
    if (!columns_.empty()) take_heading();
  }

  void take_heading() {
    static const RE2 with_unit(R"((.*?) ?\((.+?)(?:ec)?\))", RE2::Latin1);
    const Strings headings = cells_of(heading_);
    std::string time_unit;
    for (std::size_t place = 0; place < headings.size(); ++place) {
      std::string name = headings[place];
      std::string unit;
      RE2::FullMatch(headings[place], with_unit, &name, &unit);
      name = lower(name);
      places_[name] = place;
      if (name == "duration" || name == "kernel dur") time_unit = unit;
    }
    width_ = headings.size();
    sink_({"Device", "Kernel", "Grid Size", "Block Size", "Registers Per Thread", "Stream", "Correlation_ID",
           fmt::format("Duration [{}]", time_unit)});
  }

  void take_row(const Strings& cells) {
    if (cells.size() != width_) return;
    // nsys's two tables of launches have other headings for the same things.
    const auto cell = [&](const char* name, const char* other_name = "") -> std::string {
      const auto place = places_.find(places_.contains(name) ? name : other_name);
      return place == places_.end() || place->first.empty() || cells[place->second] == "None"
                 ? ""
                 : cells[place->second];
    };
    const auto shape = [&](const char* whole, const std::string& axis) {
      std::string sizes = fmt::format("{} {} {} {}", cell(whole), cell((axis + "x").c_str()),
                                      cell((axis + "y").c_str()), cell((axis + "z").c_str()));
      // A size is whole, so a mark in it only groups digits.
      std::erase_if(sizes, [](char character) { return character == ',' || character == '.'; });
      return sizes;
    };
    static const RE2 sizes(R"( *\d+ +\d+ +\d+ *)");
    const std::string grid = shape("gridxyz", "grd");
    // A copy or a memset has no grid.
    if (!RE2::FullMatch(grid, sizes)) return;
    sink_({cell("device", "devid"), cell("name", "kernel name"), grid, shape("blockxyz", "blk"),
           cell("reg/trd"), cell("strm"), cell("corrid"), cell("duration", "kernel dur")});
  }

  Strings cells_of(std::string_view line) const {
    if (separator_ != ' ') return split_record(line, separator_);
    Strings cells;
    for (std::size_t i = 0; i < columns_.size() && columns_[i] < line.size(); ++i)
      cells.emplace_back(trim(
          line.substr(columns_[i], i + 1 < columns_.size() ? columns_[i + 1] - columns_[i] : line.size())));
    return cells;
  }

  RecordSink sink_;
  std::string heading_;
  char separator_ = ',';
  std::vector<std::size_t> columns_;           // where each starts, in text
  std::map<std::string, std::size_t> places_;  // by heading, in lower case and with no unit
  std::size_t width_ = 0;
};

}  // namespace

std::unique_ptr<LayoutTranslator> translate_nsys_trace(RecordSink sink) {
  return std::make_unique<NsysTrace>(std::move(sink));
}

}  // namespace metric_bisect
