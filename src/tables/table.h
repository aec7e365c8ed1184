#pragma once

#include <boost/flyweight.hpp>
#include <functional>
#include <string>
#include <vector>

#include "base/strings.h"
#include "model/launches.h"
#include "tables/cells.h"

namespace metric_bisect {

struct Column {
  std::string name;
  std::string unit;
  std::string run;  // the file or group that its values came from
};

// Kept once however many rows have it. PyTorch's kernel names run to a thousand bytes.
class SharedText {
 public:
  SharedText() = default;
  explicit SharedText(const std::string& text) : text_(text) {}
  // A vector of rows would copy them all as it grows, if this could throw.
  SharedText(const SharedText& other) noexcept
      : text_(other.text_) {}  // NOLINT(modernize-use-equals-default)
  SharedText& operator=(const SharedText& other) = default;
  SharedText& operator=(const std::string& text) { return *this = SharedText(text); }

  const std::string& get() const { return text_.get(); }
  operator const std::string&() const { return get(); }
  bool operator==(const SharedText& other) const { return text_ == other.text_; }

 private:
  boost::flyweight<std::string> text_;
};

// Each text is empty where the profiler does not say.
struct Row {
  std::string device;
  SharedText kernel;
  std::string grid;  // "(4096, 1, 1)"
  std::string block;
  // By column, and perhaps fewer than there are. Numbers are plain decimals; a missing value is empty.
  Cells values;

  std::string launch;   // its number
  std::string process;  // its id, which differs from run to run
  SharedText rank;      // as a launcher numbers the process, which does not. A mean may have several
  std::string stream;
  SharedText nvtx_range;
  SharedText registers;
  SharedText shared_memory;
  RowFlags flags;
  std::uint64_t launches = 1;  // more where the row is a mean
  // The first row of a sample counts the launches of its kernel and shape that were passed over.
  std::uint64_t unsampled = 0;
  bool has_exact_duration = false;  // in a row of estimates: its mean duration is of all its launches
  double sm_share = 1;              // of the GPU's SMs, which is less in a green context
  std::uint32_t call = 0;  // CUPTI's number for the call that made it, which holds within its run only

  bool has_several_ranks() const { return rank.get().find(' ') != std::string::npos; }
  Strings ranks() const { return split(rank.get(), " "); }
  // Copies and memsets have their names in brackets, and so has a graph.
  bool is_transfer() const { return kernel.get().starts_with('[') && !flags.has(RowFlag::whole_graph); }
};

// A row for each launch, in the order of launching.
struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;
  // The run's processes ran at the same time, so the order in which they began may differ in another run.
  bool processes_overlap = false;
  bool has_own_numbers =
      false;  // a launch's number is its place among all of its process's, whatever the filters
  bool counts_by_sass = false;  // its SASS count of instructions is the evidence that joins it
  bool is_cut_short = false;    // by an interrupt, so its launches are only the first of the program's

  // The names of the columns that have no value in any row.
  Strings empty_columns() const;
  std::optional<std::size_t> column_named(std::string_view name) const;
};

void keep_columns(Table& table, const std::function<bool(const Column&)>& wanted);
// Each throws a UserError for a size that is past the limit.
void check_line_length(std::size_t bytes);
void check_table_size(std::size_t rows, std::size_t columns);

}  // namespace metric_bisect
