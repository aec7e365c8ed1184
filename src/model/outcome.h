#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "model/category.h"

namespace metric_bisect {

// What tells one failure from another, free of process ids, paths and addresses.
struct Signature {
  std::string rule;
  std::string code;  // empty if the rule has none

  auto operator<=>(const Signature&) const = default;
};

// The rule of the failure that an oracle gives for a set that needs more passes than the user allows.
constexpr const char* kTooManyPasses = "too-many-passes";

enum class Status { pass, fail, cannot_tell };

struct Outcome {
  Status status = Status::pass;
  std::optional<int> passes;

  // For a failure.
  Signature signature;
  Category category = Category::unknown;
  std::string message;                // the line that showed it
  std::vector<std::string> suspects;  // metrics that the failure points at: hints to verify

  bool passed() const { return status == Status::pass; }
  bool failed() const { return status == Status::fail; }
  bool shows(const Signature& wanted) const { return failed() && signature == wanted; }
  // An unknown pass count is within any limit.
  bool passed_within(std::optional<int> max_passes) const {
    return passed() && (!max_passes || !passes || *passes <= *max_passes);
  }
};

inline Outcome failure(Category category, Signature signature, std::string message) {
  return {.status = Status::fail,
          .signature = std::move(signature),
          .category = category,
          .message = std::move(message)};
}

}  // namespace metric_bisect
