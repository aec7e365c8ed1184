#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "command_line/typed_command.h"
#include "environment/variables.h"
#include "model/item.h"
#include "model/launch_set.h"
#include "model/stage.h"
#include "model/target.h"
#include "process/child.h"

namespace metric_bisect {

// A part of the launches that the target's own filters let through.
struct LaunchWindow {
  std::int64_t skip = 0;
  std::int64_t count = 0;
};

// Another profiler than the target's, or another version of it.
struct ProfilerChoice {
  ProfilerKind kind = ProfilerKind::cupti;
  std::string path;
  Selection selection;
};

// Everything that can be varied between probes. It is what a probe runs, what the journal keys on, and what a
// remedy prints.
struct Recipe {
  Stage stage = Stage::configuration;
  Items items;                  // of one run, in the order of their spellings
  std::vector<Strings> groups;  // in place of those: the items of each of several runs
  std::optional<ProfilerChoice> profiler;
  std::optional<TypedCommand> command;  // in place of the user's
  Strings environment;                  // arguments for `env`, such as A=1 or -u A

  std::optional<LaunchWindow> window;
  bool kill = false;               // end the program after the window
  bool first_launch_only = false;  // it is enough to see that anything is profiled
  Strings only_kernels;            // by their function names
  Strings skipped_kernels;
  // With fewer kernels, the same skip and count would choose other launches. These take their place.
  std::optional<LaunchCounting> recount;
  std::optional<std::int64_t> per_kernel;  // a sample, in place of all the launches that the target chooses

  std::optional<Replay> replay;          // with none, the profiler's own choice
  std::optional<int> pass;               // for a profiler that runs one pass at a time
  std::vector<std::size_t> group_sizes;  // for rotation, where the items are several groups end to end
  bool offers_input = false;             // to the program alone, to see whether it reads any
};

// How a recipe is run, which does not change what it gets.
struct RunSettings {
  bool is_whole = false;        // it takes as long as the user's own run would
  bool keep_table = false;      // the run is for its data, so even an interrupted one gives its rows
  bool keep_files = false;      // those that the command names
  bool also_traces = false;     // in the same run, where the profiler is our own
  bool hides_command = false;   // from the log and the journal
  std::string native_path;      // where to keep the profiler's own file
  std::string counters_folder;  // where one pass of several leaves its counters
  std::size_t slot = 0;         // chooses among the target's devices

  double timeout = 0;
  double enough_seconds = 0;  // if not 0, it has succeeded once it has lasted this long
  double patience = 0;        // if not 0, it has hung once it makes no progress for this long
  std::function<void(std::uint64_t)> on_launches;  // many times a second, with those profiled so far
  StreamSink on_output;                            // what the program prints
};

struct Probe {
  Recipe recipe;
  RunSettings settings;
};

// The target's selection, narrowed by the recipe's kernels, window or sample.
Selection selection_for(const Target& target, const Recipe& recipe);

// The same for two recipes exactly when they run the same.
std::string key_of(const Recipe& recipe);

}  // namespace metric_bisect
