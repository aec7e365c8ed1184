// Finds the same launch in several runs of a program.
//
// Launches are *alike* if they share process, device, kernel, shape, NVTX range, registers and shared memory,
// as far as every run gives these. Alike launches are paired by their IDs, where the files agree on what each
// ID is, and otherwise by their order. A pairing is *refuted* if the runs' instruction counts for it differ
// by more than those of that kernel do within one run. One by order is refuted too if the runs launched
// differently, unless every one of them has the very same count to vouch for it.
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
  collection,  // each has every launch that the program made, so a different number of them says that it
               // varies
  exports,     // rows may have been taken out or sorted
};

struct Matching {
  // For each run and each of its rows, the launch. Launches are numbered as they first appear.
  std::vector<std::vector<std::size_t>> launch_of;
  std::vector<bool> is_refuted;  // by launch
};

Matching match_launches(const std::vector<const Table*>& runs, Origin origin);

}  // namespace metric_bisect
