#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "tables/layout_translator.h"

namespace metric_bisect {
namespace {

using Spans = std::vector<std::pair<std::size_t, std::size_t>>;  // where each column begins, and its width

// The columns that a line of dashes marks. None for any other line.
Spans columns_of_ruler(std::string_view line) {
  Spans columns;
  if (line.find_first_not_of("- ") != std::string_view::npos) return columns;
  for (std::size_t begin = line.find('-'); begin != std::string_view::npos;) {
    const std::size_t end = std::min(line.find(' ', begin), line.size());
    columns.emplace_back(begin, end - begin);
    begin = line.find('-', end);
  }
  return columns;
}

class NcuText : public LayoutTranslator {
 public:
  explicit NcuText(RecordSink sink) : sink_(std::move(sink)) {}

  void take_line(std::string_view line) override {
    const std::string text(trim(line));
    if (take_heading(text) || launch_.empty()) return;
    if (Spans columns = columns_of_ruler(line); !columns.empty()) {
      // A ruler under rows ends their table.
      is_in_table_ = !has_rows_ && (columns.size() == 3 || columns.size() == 5);
      has_rows_ = false;
      columns_ = std::move(columns);
      if (!is_in_table_) is_side_table_ = false;
    } else if (text.starts_with("Metric Name")) {
      is_side_table_ = false;
    } else if (is_in_table_ && !text.empty()) {
      take_row(line);
    }
  }

 private:
  bool take_heading(const std::string& text) {
    static const RE2 process(R"(\[(\d+)\] .*@.*)", RE2::Latin1);
    static const RE2 kernel(
        R"((.+?)(?: (\([\d, ]+\))x(\([\d, ]+\)))?(?:, \d{4}-\w{3}-\d\d [\d:]+)?(?:, Block Size \d+, Grid Size \d+)?)"
        R"((?:, Context \d+, Stream (\d+))?(?:, Device (\d+))?(?:, CC [\d.]+)?(?:, Invocations (\d+))?)",
        RE2::Latin1);
    static const RE2 range(R"(<\d+,(.*?)(?:,[^,>]*)*>)", RE2::Latin1);
    if (RE2::FullMatch(text, process, &process_)) return true;
    if (contains(text, ", Context ") || contains(text, ", Invocations ")) {
      launch_.assign(6, "");
      RE2::FullMatch(text, kernel, launch_.data(), &launch_[1], &launch_[2], &launch_[3], &launch_[4],
                     &launch_[5]);
      ranges_.clear();
      ++launches_;
      start_section("");
      return true;
    }
    if (std::string name; !launch_.empty() && RE2::FullMatch(text, range, &name)) {
      ranges_ += "\"<default domain>:" + name + ":none:none:none:none:none:none\" ";
      return true;
    }
    if (text.starts_with("Section: ")) start_section(text.substr(text.find(' ') + 1));
    if (text.starts_with("Table Name : ")) label_ = text.substr(text.find(':') + 2);
    return text.starts_with("Section: ") || text.starts_with("Table Name : ");
  }

  void start_section(const std::string& name) {
    section_ = name;
    label_.clear();
    is_in_table_ = has_rows_ = is_side_table_ = false;
  }

  void take_row(std::string_view line) {
    const Strings cells = cells_of(line);
    static const RE2 value(R"([-\d(].*|n/a|nan|[A-Za-z]\w*|)", RE2::Latin1);
    // Some sections hold a table about something else, with a heading of its own.
    if (!has_rows_ && cells.size() > 2 && contains(cells.back(), " ") && !RE2::FullMatch(cells.back(), value))
      is_side_table_ = true;
    has_rows_ = !is_side_table_ || has_rows_;
    if (is_side_table_ || cells.size() != columns_.size()) return;

    const bool is_summary = !launch_[5].empty();
    if (is_summary != (cells.size() == 5)) return;
    if (std::exchange(wrote_summary_header_, is_summary) != is_summary ||
        !std::exchange(wrote_header_, true)) {
      Strings header{"Process ID",      "Kernel Name", "Grid Size",      "Block Size",
                     "Stream",          "Device",      "Push/Pop_Range", "Section Name",
                     "Body Item Label", "Metric Name", "Metric Unit"};
      append(header, is_summary ? Strings{"Minimum", "Maximum", "Average", "Invocations"}
                                : Strings{"Metric Value", "ID"});
      sink_(header);
      wrote_header_ = true;
    }
    Strings record{process_,   launch_[0], launch_[1], launch_[2], launch_[3],
                   launch_[4], ranges_,    section_,   label_};
    append(record, cells);
    record.push_back(is_summary ? launch_[5] : std::to_string(launches_ - 1));
    sink_(record);
  }

  Strings cells_of(std::string_view line) const {
    const auto is_cut_between_words = [&](const auto& column) {
      return column.first == 0 || column.first > line.size() || line[column.first - 1] == ' ';
    };
    const std::size_t end = line.find_last_not_of(' ') + 1;
    const auto& [last_begin, last_width] = columns_.back();
    Strings cells;
    if (std::all_of(columns_.begin(), columns_.end(), is_cut_between_words) &&
        (end == last_begin + last_width || contains(line, "   "))) {
      for (const auto& [begin, width] : columns_)
        cells.emplace_back(
            trim(line.substr(std::min(begin, line.size()), begin == last_begin ? line.size() : width)));
      return cells;
    }
    // The spacing was lost, as in text that went through a browser.
    static const RE2 unit(
        R"(%|[A-Za-z]?(byte|second|s|[Hh]z|cycle|inst|sector|request|warp|thread|block|register|SM|pass)(/\w+)?)");
    Strings words = split(line, " \t");
    while (cells.size() + 2 < columns_.size() && words.size() > 1) {
      cells.insert(cells.begin(), words.back());
      words.pop_back();
    }
    const bool has_unit = words.size() > 1 && RE2::FullMatch(words.back(), unit);
    cells.insert(cells.begin(), has_unit ? words.back() : "");
    if (has_unit) words.pop_back();
    cells.insert(cells.begin(), join(words, " "));
    return cells;
  }

  RecordSink sink_;
  std::string process_;
  Strings launch_;  // its kernel, grid, block, stream, device and invocations
  std::string ranges_;
  std::size_t launches_ = 0;
  std::string section_;
  std::string label_;
  Spans columns_;
  bool is_in_table_ = false;
  bool is_side_table_ = false;
  bool has_rows_ = false;
  bool wrote_header_ = false;
  bool wrote_summary_header_ = false;
};

}  // namespace

std::unique_ptr<LayoutTranslator> translate_ncu_text(RecordSink sink) {
  return std::make_unique<NcuText>(std::move(sink));
}

}  // namespace metric_bisect
