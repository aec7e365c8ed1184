// ncu, in this process. It takes the real command line, refuses what the real one refuses, and has the
// world's faults.
#pragma once

#include <map>
#include <string>

#include "mending/world.h"

namespace mending {

// By launch and metric.
using Values = std::map<std::pair<int, std::string>, long>;

// Every metric that the GPU lists, with the one that a misspelt name is meant for.
Words listed_metrics();

struct NcuRun {
  int status = 0;
  std::string output;
  std::string log_path;  // where the output goes, if not to stdout
  Values values;
  bool has_started_another_program = false;
};

// `words` follow the profiler's name. `processes` are those that this ncu starts.
NcuRun run_ncu(const World& world, const std::vector<Process>& processes, const Words& words,
               bool has_stubs_on_path);

}  // namespace mending
