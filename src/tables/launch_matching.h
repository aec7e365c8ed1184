// Finds the same launch in several runs of a program. Every join of rows goes through it.
//
// Launches are *alike* if they share process, device, kernel, shape, NVTX range, registers and shared memory,
// as far as every run gives these. Alike launches are paired by their IDs, where the files agree on what each
// ID is, and otherwise by their order. A pairing is *refuted* if the runs' instruction counts for it differ
// by more than those of that kernel do within one run, or if a trace and the counters give it very different
// times. One by order is refuted too if the runs launched differently, unless the count of every run vouches
// for it. A kernel that is given host memory may wait for the host, and count otherwise in each run. Its
// counts then refute nothing and vouch for nothing.
#pragma once

#include <string_view>
#include <vector>

#include "tables/table.h"

namespace metric_bisect {

constexpr const char* kWorkMetric = "smsp__inst_executed.sum";
// The same count, in the pass that the SASS metrics have to themselves.
constexpr const char* kSassWorkMetric = "smsp__sass_inst_executed.sum";

// Where the runs come from.
enum class Origin {
  collection,  // each run has every launch, so another number of them shows that the program varies
  exports,     // rows may have been taken out or sorted
  one_run,     // the counters and the trace of the same processes, whose calls identify the launches
};

// Whether the run has a count of instructions by which it can be compared with another.
bool counts_work(const Table& run);

struct Matching {
  // For each run and each of its rows, the launch. Launches are numbered as they first appear.
  std::vector<std::vector<std::size_t>> launch_of;
  std::vector<bool> is_refuted;  // by launch
  std::vector<bool> is_uneven;   // by launch: it is not refuted, though its counts differ
  bool is_by_id = false;
};

Matching match_launches(const std::vector<const Table*>& runs, Origin origin);

}  // namespace metric_bisect
