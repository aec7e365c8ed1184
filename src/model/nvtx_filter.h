// --nvtx-include, in ncu's syntax. docs/collecting.md describes it.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/name_pattern.h"

namespace metric_bisect {

struct NvtxRange {
  std::string domain;  // empty for the default one
  std::string name;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the generated code.
  auto operator<=>(const NvtxRange&) const = default;
};

// The ranges that hold a launch.
struct OpenRanges {
  std::vector<NvtxRange> pushed;   // by the launching thread, the outermost first
  std::vector<NvtxRange> started;  // by any thread
  std::vector<NvtxRange> beside;   // pushed by other threads
  // The thread never pushes a range, so it is taken to work for the others, and `pushed` starts with theirs.
  bool helps = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the generated code.
  auto operator<=>(const OpenRanges&) const = default;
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
    std::optional<NamePattern> name;  // none for a gap of ranges with any names
    bool may_be_empty = false;        // of a gap
  };

  void add_step(const std::string& text, bool is_pattern);
  bool matches_stack(const std::vector<std::string>& stack) const;

  NamePattern domain_{""};
  std::vector<Step> steps_;
  bool names_a_stack_ = false;
  bool from_bottom_ = false;
  bool to_top_ = false;
};

}  // namespace metric_bisect
