// CSV among other text. A profiler mixes its log and the program's output into its CSV, so a record is one
// line, and a stray quote spoils that line alone: general CSV libraries would read on past it.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

// Splits line after line with no allocation for ordinary cells, of which an export has tens of millions.
class RecordSplitter {
 public:
  // The cells are trimmed. They are valid until the next call, and as long as the line is.
  std::vector<std::string_view>& split(std::string_view line, char separator);
  // Whether that line ended inside quotes.
  bool ended_in_quotes() const { return ended_in_quotes_; }

 private:
  std::size_t add_any_cell(std::string_view rest, char separator);

  std::vector<std::string_view> cells_;
  std::deque<std::string> rewritten_;
  bool ended_in_quotes_ = false;
};

Strings split_record(std::string_view line, char separator);

// A cell that a spreadsheet would run as a formula gets an apostrophe in front.
void append_cell(std::string_view cell, std::string& record);
// The record ends with its newline.
std::string format_record(const Strings& cells);

}  // namespace metric_bisect
