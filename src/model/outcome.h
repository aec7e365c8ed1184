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

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the generated code.
  auto operator<=>(const Signature&) const = default;
};

// The rule of the failure that an oracle gives for a set that needs more passes than the user allows.
constexpr const char* kTooManyPasses = "too-many-passes";

// The rules of other failures that are ours, and no profiler's.
constexpr const char* kTimedOut = "timeout";
// The code of such a finding, where the program does not end with no profiler either.
constexpr const char* kProgramHasNoEnd = "no-end";
constexpr const char* kReadsInput = "reads-input";
constexpr const char* kFailsWhenRerun = "fails-when-rerun";
constexpr const char* kKernelsMissed = "kernels-missed";
constexpr const char* kLaunchesMissed = "launches-missed";
constexpr const char* kSlipInCommand = "slip-in-command";
constexpr const char* kNoValue = "no-value";
constexpr const char* kIdleFilter = "filter-matches-nothing";
constexpr const char* kCannotTell = "cannot-tell";
// The rule for an application replay whose runs did not launch the same kernels.
constexpr const char* kRunsDiffer = "ncu-replay-mismatch";

// nsys has ended well, and its report has no kernel. That is a failure only if the program launches one.
constexpr const char* kEmptyReport = "nsys-empty-report";

enum class Status { success, failure, cannot_tell };

struct Outcome {
  Status status = Status::success;
  std::optional<int> replay_passes;

  // For a failure.
  Signature signature;
  Category category = Category::unknown;
  std::string message;                // the line that showed it
  std::vector<std::string> suspects;  // metrics that the failure points at: hints to verify

  bool succeeded() const { return status == Status::success; }
  bool failed() const { return status == Status::failure; }
  bool shows(const Signature& wanted) const { return failed() && signature == wanted; }
  // An unknown pass count is within any limit.
  bool succeeded_within(std::optional<int> max_passes) const {
    return succeeded() && (!max_passes || !replay_passes || *replay_passes <= *max_passes);
  }
};

// The program itself died, as opposed to the profiler refusing.
inline bool program_died(const Outcome& outcome) {
  return outcome.failed() && blame_of(outcome.category) == Blames::program;
}

inline Outcome failure(Category category, Signature signature, std::string message) {
  return {.status = Status::failure,
          .signature = std::move(signature),
          .category = category,
          .message = std::move(message)};
}

}  // namespace metric_bisect
