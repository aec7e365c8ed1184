// Turns a case into its findings, its plan and its remedies.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "command_line/typed_command.h"
#include "diagnose/case.h"

namespace metric_bisect {

struct Resolution {
  Answer answer;
  std::vector<Remedy> remedies;  // the best first
  std::vector<Remedy> failed_remedies;
  std::vector<KernelSummary> kernels;
  std::shared_ptr<Collection> collection;  // of the best attempt that worked
  Losses losses;                           // of that one
  std::optional<ProbeResult> traced;       // the trace of the baseline, in that environment
  std::optional<TracedRun> timeline;
  Strings environment;                  // and its change to the environment
  std::optional<TypedCommand> command;  // and its command, or else the one for counters that got furthest
};

// `taken_up` has the keys of the recipes that the loop went on from. They failed only at a later fault, so
// they are not remedies that failed.
Resolution resolution_of(const Case& known, const std::set<std::string>& taken_up,
                         const std::optional<Stop>& stop);

}  // namespace metric_bisect
