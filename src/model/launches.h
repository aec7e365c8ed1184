// What is known about a program's launches, besides the values of metrics.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/enum_names.h"

namespace metric_bisect {

// The grid's three sizes, and then the block's.
using Shape = std::array<unsigned, 6>;

// "(4096, 1, 1)", or empty where the sizes are not known.
inline std::string sizes_from(const Shape& shape, std::size_t first) {
  if (shape.at(first) == 0) return {};
  return '(' + std::to_string(shape.at(first)) + ", " + std::to_string(shape.at(first + 1)) + ", " +
         std::to_string(shape.at(first + 2)) + ')';
}
inline std::string grid_of(const Shape& shape) { return sizes_from(shape, 0); }
inline std::string block_of(const Shape& shape) { return sizes_from(shape, 3); }

// What a reader must know before trusting a row. docs/collecting.md explains each.
enum class RowFlag {
  graph_node,
  whole_graph,
  launch_overhead,
  sampled,
  runs_differ,
  estimated,
  rotated,
  uneven_work,
  too_few_launches,
  started_early,
  launches_kernels,
  host_memory,
};

constexpr auto kRowFlagNames = enum_names<RowFlag>({{RowFlag::graph_node, "graph-node"},
                                                    {RowFlag::whole_graph, "whole-graph"},
                                                    {RowFlag::launch_overhead, "includes-launch-overhead"},
                                                    {RowFlag::sampled, "sampled"},
                                                    {RowFlag::runs_differ, "runs-differ"},
                                                    {RowFlag::estimated, "totals-estimated"},
                                                    {RowFlag::rotated, "from-different-launches"},
                                                    {RowFlag::uneven_work, "launches-differ-in-work"},
                                                    {RowFlag::too_few_launches, "too-few-launches"},
                                                    {RowFlag::started_early, "started-early"},
                                                    {RowFlag::launches_kernels, "launches-kernels"},
                                                    {RowFlag::host_memory, "host-memory"}});

struct RowFlags {
  std::uint32_t bits = 0;

  bool has(RowFlag flag) const { return (bits & bit_of(flag)) != 0; }
  void add(RowFlag flag) { bits |= bit_of(flag); }
  void add(RowFlags more) { bits |= more.bits; }

 private:
  static std::uint32_t bit_of(RowFlag flag) { return 1U << static_cast<unsigned>(flag); }
};

// Why a launch that passed the user's filters has no values.
enum class LeftOut {
  must_overlap,        // NCCL's and NVSHMEM's kernels wait for their peers
  waiting_for_peer,    // work that is not profiled had not ended, so the GPU could not be had alone
  during_capture,      // a context may not be synchronised while one of its streams is captured
  other_chip,          // the plan was not made for that device
  graph_not_replayed,  // kernel replay cannot repeat a whole graph
  not_recorded,        // CUPTI gave another number of ranges than there were launches
  sampler_overflow,    // the PM sampler made samples faster than they could be read
  process_ended,       // collecting ended before the values were read
  collecting_off,      // it was made after a failure, or while its process was exiting
  still_waiting,       // it was waiting for the program, which had to be let go on
  several_contexts,    // its kernels are of several contexts or devices
  graph_not_split,     // the driver would not run a graph's node by itself
  graph_must_overlap,  // its graph has branches, and a kernel that waits for its peers
};

constexpr auto kLeftOutNames = enum_names<LeftOut>({{LeftOut::must_overlap, "must-overlap"},
                                                    {LeftOut::waiting_for_peer, "waiting-for-peer"},
                                                    {LeftOut::during_capture, "during-capture"},
                                                    {LeftOut::other_chip, "other-chip"},
                                                    {LeftOut::graph_not_replayed, "graph-not-replayed"},
                                                    {LeftOut::not_recorded, "not-recorded"},
                                                    {LeftOut::sampler_overflow, "sampler-overflow"},
                                                    {LeftOut::process_ended, "process-ended"},
                                                    {LeftOut::collecting_off, "collecting-off"},
                                                    {LeftOut::still_waiting, "still-waiting"},
                                                    {LeftOut::several_contexts, "several-contexts"},
                                                    {LeftOut::graph_not_split, "graph-not-split"},
                                                    {LeftOut::graph_must_overlap, "graph-must-overlap"}});

struct Message;
Message describe_left_out(LeftOut reason, std::uint64_t launches);

struct KernelSummary {
  std::string name;
  std::uint64_t calls = 0;
  double seconds = 0;
  // The kernel's launches in order, as runs of one grid. Past a limit, the last run stands for the latest.
  std::vector<std::pair<std::string, std::uint64_t>> grids;

  void add_launches(const std::string& grid, std::uint64_t count) {
    constexpr std::size_t kMostRuns = 64;
    if (!grids.empty() && grids.back().first == grid) return void(grids.back().second += count);
    if (grids.size() == kMostRuns) grids.pop_back();
    grids.emplace_back(grid, count);
  }
};

// How much of the program a diagnosis profiled.
struct Coverage {
  std::uint64_t launches = 0;
  std::uint64_t profiled = 0;
};

// Counts of what one process did, or all of a program's processes together.
struct LaunchCounts {
  std::uint64_t launches = 0;  // a graph's kernel nodes count one each, where they are known
  std::uint64_t chosen = 0;    // those that passed the filters
  std::uint64_t profiled = 0;
  std::uint64_t shapes = 0;  // different kernels and shapes among the chosen
  std::uint64_t graph_launches = 0;
  std::uint64_t whole_graphs = 0;
  std::uint64_t counted_graphs = 0;  // that --launch-skip or --launch-count took for one launch each
  std::uint64_t ordered_graphs = 0;  // launches of graphs whose branches were run one after another
  std::uint64_t profiler_starts = 0;
  std::uint64_t processes = 0;  // that launched a kernel
  std::string first_host;       // that of the first rank, where the processes are on several machines
  std::map<LeftOut, std::uint64_t> left_out;
  std::set<std::string> nvtx_ranges;  // those that held a launch, spelt as --nvtx-include takes them
  // By such a spelling: the launches that were made while only another thread had that range pushed.
  std::map<std::string, std::uint64_t> launches_beside_ranges;
  std::uint64_t missed_beside_ranges = 0;  // those of them that a filter passed over
  // Of one process: how many launches of a kernel and shape --per-kernel passed over, by the number of its
  // first.
  std::map<std::uint64_t, std::uint64_t> unsampled;

  void add(const LaunchCounts& other) {
    launches += other.launches;
    chosen += other.chosen;
    profiled += other.profiled;
    shapes += other.shapes;
    graph_launches += other.graph_launches;
    whole_graphs += other.whole_graphs;
    counted_graphs += other.counted_graphs;
    ordered_graphs += other.ordered_graphs;
    profiler_starts += other.profiler_starts;
    for (const auto& [reason, count] : other.left_out) left_out[reason] += count;
    nvtx_ranges.insert(other.nvtx_ranges.begin(), other.nvtx_ranges.end());
    for (const auto& [range, count] : other.launches_beside_ranges) launches_beside_ranges[range] += count;
    missed_beside_ranges += other.missed_beside_ranges;
  }
};

}  // namespace metric_bisect
