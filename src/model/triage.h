// What explain and doctor found.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/archives.h"
#include "model/report.h"

namespace metric_bisect {

// How the name of a device's check of the activity trace ends.
constexpr const char* kKernelTimesCheck = "kernel times";
// The check that tells root about everybody else.
constexpr const char* kOrdinaryUsersCheck = "ordinary users";
// The rule of the one check that a node has if it did not answer.
constexpr const char* kNoAnswer = "no-answer";

struct MachineCheck {
  enum class Level { ok, note, warning, blocker };

  std::string name;
  Level level = Level::ok;
  std::string detail;
  std::optional<Category> category;
  Messages fixes;
  std::string rule;  // of a warning or a blocker
};

constexpr auto kCheckLevelNames =
    enum_names<MachineCheck::Level>({{MachineCheck::Level::ok, "ok"},
                                     {MachineCheck::Level::note, "note"},
                                     {MachineCheck::Level::warning, "warning"},
                                     {MachineCheck::Level::blocker, "blocker"}});

// doctor's answer for one machine.
struct Checkup {
  std::string host;  // empty if it was redacted, or an older release wrote it
  std::string time;
  std::string tool_version;
  bool is_passive = false;
  std::map<std::string, std::string> machine;
  std::vector<MachineCheck> checks;
  std::string availability;  // the image of the chip that `machine` names. Only a bundle needs it.

  // Null if there is none.
  const MachineCheck* first_blocker() const;
  Verdict verdict() const;
};

struct LogExplanation {
  enum class Source { log, report, checkup };

  std::string path;
  Verdict verdict;
  std::vector<Finding> findings;  // the root cause first
  std::string next_command;
  Source source = Source::log;
  std::string host;  // of a checkup
};

// All that explain was given.
struct Inbox {
  std::vector<LogExplanation> logs;
  std::vector<Checkup> nodes;  // each is among the logs too
  std::vector<SkippedFile> skipped;
};

// How many logs have each verdict, the most common first.
std::vector<std::pair<Verdict, std::size_t>> count_verdicts(const std::vector<LogExplanation>& logs);

}  // namespace metric_bisect
