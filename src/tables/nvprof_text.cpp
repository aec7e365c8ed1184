#include <re2/re2.h>

#include <utility>

#include "tables/csv.h"
#include "tables/layout_translator.h"

namespace metric_bisect {
namespace {

// Copies and fills, such as [CUDA memcpy HtoD], are no kernels.
bool is_a_kernel(const std::string& name) { return !name.starts_with('['); }

class NvprofText : public LayoutTranslator {
 public:
  explicit NvprofText(RecordSink sink) : sink_(std::move(sink)) {}

  void take_line(std::string_view raw_line) override {
    const std::string line(trim(raw_line));
    if (take_heading(line)) return;
    if (layout_ == Layout::metrics || layout_ == Layout::events) take_counter(line);
    if (layout_ == Layout::activities) take_activity(line);
    if (layout_ == Layout::csv_activities) take_csv_activity(line);
    if (layout_ == Layout::trace) take_traced_launch(line);
  }

 private:
  enum class Layout { none, metrics, events, activities, csv_activities, trace };

  bool take_heading(const std::string& line) {
    static const RE2 device(R"re(Device "(.*)")re", RE2::Latin1);
    static const RE2 counters(R"(Invocations\s+(Metric|Event) Name\s.*)", RE2::Latin1);
    static const RE2 activities(R"((?:Type\s+)?Time\(%\)\s+Time\s+Calls\s+Avg\s+Min\s+Max\s+Name)",
                                RE2::Latin1);
    static const RE2 csv_activities(R"re((?:"?Type"?[,;\t])?"?Time\(%\)"?([,;\t])"?Time.*Name"?)re",
                                    RE2::Latin1);
    static const RE2 trace(R"(Start\s+Duration\s+Grid Size\s+Block Size\s.*)", RE2::Latin1);
    static const RE2 message(R"re(==(\d+)== (?:Device "(.*)"|.*))re", RE2::Latin1);
    if (std::string process, named; RE2::FullMatch(line, message, &process, &named)) {
      // Each process and each device has a summary of its own.
      if (std::exchange(process_, process) != process || !named.empty()) has_activities_ = false;
      if (!named.empty()) device_ = named;
    }
    std::string found;
    if (contains(line, "API calls") || contains(line, "NVTX result") ||
        contains(line, "Unified Memory profiling")) {
      layout_ = Layout::none;
    } else if (RE2::FullMatch(line, counters, &found)) {
      layout_ = found == "Metric" ? Layout::metrics : Layout::events;
    } else if (RE2::FullMatch(line, activities) && !std::exchange(has_activities_, true)) {
      // Later tables of this kind repeat the kernels for each NVTX range.
      layout_ = Layout::activities;
    } else if (RE2::FullMatch(line, csv_activities, &found) && !std::exchange(has_activities_, true)) {
      layout_ = Layout::csv_activities;
      separator_ = found[0];
    } else if (RE2::FullMatch(line, trace)) {
      layout_ = Layout::trace;
    } else if (line.starts_with("Kernel: ")) {
      kernel_ = line.substr(line.find(' ') + 1);
    } else {
      return RE2::FullMatch(line, device, &device_);
    }
    return true;
  }

  void write(Strings header, Strings record) {
    // nvprof's text never groups digits. A fourth decimal shows the reader that 35.500us is no 35,500.
    static const RE2 three_decimals(R"(^(\d+[.,]\d{3})([%A-Za-z/]*)$)", RE2::Latin1);
    for (std::string& cell : record) {
      if (layout_ != Layout::csv_activities) RE2::Replace(&cell, three_decimals, R"(\10\2)");
    }
    header.emplace_back("Process ID");
    record.push_back(process_);
    if (header != header_) sink_(header_ = header);
    sink_(record);
  }

  void write_summary(const std::string& kernel, const std::string& calls, const std::string& name,
                     const Strings& figures) {
    Strings record{device_, kernel, calls, name};
    append(record, figures);
    write({"Device", "Kernel", "Invocations", "Metric Name", "Min", "Max", "Avg", "Total"}, record);
  }

  void take_counter(const std::string& line) {
    // A value may be a level, such as "Low (1)".
    static const std::string value = R"(((?:\w+ \(\d+\))|\S+))";
    static const RE2 metric(R"((\d+)\s+(\w+)\s.*?\s)" + value + R"(\s+)" + value + R"(\s+)" + value,
                            RE2::Latin1);
    static const RE2 event(R"((\d+)\s+(\w+)\s+(\S+)\s+(\S+)\s+(\S+)\s*(\S*))", RE2::Latin1);
    std::string calls;
    std::string name;
    Strings figures(4);
    const bool is_a_row =
        layout_ == Layout::metrics
            ? RE2::FullMatch(line, metric, &calls, &name, figures.data(), &figures[1], &figures[2])
            : RE2::FullMatch(line, event, &calls, &name, figures.data(), &figures[1], &figures[2],
                             &figures[3]);
    if (is_a_row && !kernel_.empty()) write_summary(kernel_, calls, name, figures);
  }

  void take_activity(const std::string& line) {
    static const RE2 row(R"((?:GPU activities:)?\s*[\d.,]+%\s+(\S+)\s+(\d+)\s+(\S+)\s+(\S+)\s+(\S+)\s+(.+))",
                         RE2::Latin1);
    std::string calls;
    std::string kernel;
    Strings figures(4);
    if (RE2::FullMatch(line, row, &figures[3], &calls, &figures[2], figures.data(), &figures[1], &kernel) &&
        is_a_kernel(kernel))
      write_summary(kernel, calls, "Duration", figures);
  }

  // Each column has a unit of its own, in the line under the heading.
  void take_csv_activity(const std::string& line) {
    constexpr std::size_t kSummaryColumns =
        7;  // time in percent, total, calls, average, least, most and name
    Strings cells = split_record(line, separator_);
    if (cells.size() < kSummaryColumns) return;
    cells.erase(cells.begin(), cells.end() - kSummaryColumns);
    if (cells[0] == "%") units_ = cells;
    if (cells[0] == "%" || units_.empty() || !is_a_kernel(cells[6])) return;
    const auto figure = [&](std::size_t column) { return cells[column] + units_[column]; };
    write_summary(cells[6], cells[2], "Duration", {figure(4), figure(5), figure(3), figure(1)});
  }

  void take_traced_launch(const std::string& line) {
    static const RE2 row(
        R"(\S+\s+(\S+)\s+(\([\d ]+\))\s+(\([\d ]+\))\s+(\d+)\s+\S+\s+\S+\s+(?:-\s+)*(.+?)\s+\d+\s+(\d+)\s\s(.+) \[(\d+)\])",
        RE2::Latin1);
    Strings cells(8);
    if (RE2::FullMatch(line, row, cells.data(), &cells[1], &cells[2], &cells[3], &cells[4], &cells[5],
                       &cells[6], &cells[7]))
      write({"Duration", "Grid Size", "Block Size", "Registers Per Thread", "Device", "Stream", "Kernel",
             "Correlation_ID"},
            cells);
  }

  RecordSink sink_;
  Layout layout_ = Layout::none;
  Strings header_;
  std::string process_;
  std::string device_;
  std::string kernel_;
  Strings units_;
  char separator_ = ',';
  bool has_activities_ = false;
};

}  // namespace

std::unique_ptr<LayoutTranslator> translate_nvprof_text(RecordSink sink) {
  return std::make_unique<NvprofText>(std::move(sink));
}

}  // namespace metric_bisect
