// What explain and doctor found.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/report.h"

namespace metric_bisect {

struct LogExplanation {
  std::string path;
  Verdict verdict;
  std::vector<Finding> findings;  // the root cause first
  std::string next_command;
};

// How many logs have each verdict, the most common first.
std::vector<std::pair<Verdict, std::size_t>> count_verdicts(const std::vector<LogExplanation>& logs);

// How the name of a device's check of the activity trace ends.
constexpr const char* kKernelTimesCheck = "kernel times";

struct MachineCheck {
  enum class Level { ok, note, warning, blocker };

  std::string name;
  Level level = Level::ok;
  std::string detail;
  std::optional<Category> category;
  Messages fixes;
};

std::string_view name_of(MachineCheck::Level level);

struct Checkup {
  Verdict verdict;  // ok, or the first blocker's category
  std::map<std::string, std::string> machine;
  std::vector<MachineCheck> checks;
};

}  // namespace metric_bisect
