// Finds the same launch in several runs of a program.
//
// Launches are alike if they share process, device, kernel, shape, NVTX range, registers and shared memory,
// as far as every run gives these. The Nth of a run's alike launches is taken for the Nth of another's. That
// is doubtful where the runs have different numbers of them, where it follows another kernel or is in another
// stream, and where only the order in which concurrent processes began tells them apart.
#pragma once

#include <vector>

#include "tables/table.h"

namespace metric_bisect {

struct Matching {
  // For each run and each of its rows, the launch. Launches are numbered as they first appear.
  std::vector<std::vector<std::size_t>> launch_of;
  std::vector<bool> doubtful;  // by launch
};

Matching match_launches(const std::vector<const Table*>& runs);

}  // namespace metric_bisect
