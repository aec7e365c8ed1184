// --nvtx-include, in ncu's syntax. docs/collecting.md describes it.
#pragma once

#include <re2/re2.h>

#include <memory>
#include <string>
#include <vector>

namespace metric_bisect {

struct NvtxRange {
  std::string domain;  // empty for the default one
  std::string name;
};

// The ranges that hold a launch.
struct OpenRanges {
  std::vector<NvtxRange> pushed;   // by the launching thread, the outermost first
  std::vector<NvtxRange> started;  // by any thread
};

// "outer/inner", for a table's cell.
std::string describe(const OpenRanges& ranges);
// The expression that chooses the launches in this range.
std::string nvtx_expression(const NvtxRange& range, bool is_pushed);

class NvtxFilter {
 public:
  explicit NvtxFilter(const std::string& expression);

  // False if it names no range, or has a pattern that is not valid.
  bool is_valid() const;
  bool matches(const OpenRanges& ranges) const;

 private:
  struct Step {
    std::shared_ptr<RE2> name;  // null for a gap of ranges with any names
    bool may_be_empty = false;  // of a gap
  };

  void add_step(const std::string& text, bool is_pattern);
  bool matches_stack(const std::vector<std::string>& stack) const;

  std::shared_ptr<RE2> domain_;
  std::vector<Step> steps_;
  bool names_a_stack_ = false;
  bool from_bottom_ = false;
  bool to_top_ = false;
};

}  // namespace metric_bisect
