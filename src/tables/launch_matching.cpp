#include "tables/launch_matching.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace metric_bisect {
namespace {

// Older profilers do not print every field, and what one run lacks cannot tell launches apart.
template <class Text>
bool all_runs_give(const std::vector<const Table*>& runs, Text Row::*field) {
  return std::all_of(runs.begin(), runs.end(), [&](const Table* run) {
    const auto gives = [&](const Row& row) { return !static_cast<const std::string&>(row.*field).empty(); };
    return run->rows.empty() || std::any_of(run->rows.begin(), run->rows.end(), gives);
  });
}

// Shared texts are equal exactly when they are at one address.
using Likeness =
    std::tuple<std::string, const void*, std::string, std::string, const void*, const void*, const void*>;
// Its rank, and its place among the processes of that rank on its device.
using ProcessKey = std::pair<std::string, std::size_t>;

class Matcher {
 public:
  explicit Matcher(const std::vector<const Table*>& runs)
      : by_device_(all_runs_give(runs, &Row::device)),
        by_shape_(all_runs_give(runs, &Row::grid)),
        by_process_(all_runs_give(runs, &Row::process)),
        by_rank_(all_runs_give(runs, &Row::rank)),
        by_range_(all_runs_give(runs, &Row::nvtx_range)),
        by_registers_(all_runs_give(runs, &Row::registers)),
        by_shared_memory_(all_runs_give(runs, &Row::shared_memory)),
        by_stream_(all_runs_give(runs, &Row::stream)) {}

  void add(const Table& run) {
    const auto processes = process_keys(run);
    std::map<ProcessKey, std::map<std::string, const Kind*>> last_launches;  // by stream
    std::vector<std::size_t>& launches = matching_.launch_of.emplace_back();
    for (const Row& row : run.rows) {
      const ProcessKey& process = processes.at({device_of(row), row.process});
      Kind& kind = kinds_[likeness_of(row)][process];
      kind.counts.resize(matching_.launch_of.size());
      const std::size_t occurrence = kind.counts.back()++;
      const std::string stream = by_stream_ ? row.stream : "";
      const Setting setting{stream, std::exchange(last_launches[process][stream], &kind)};
      if (occurrence == kind.launches.size()) {
        kind.launches.push_back(settings_.size());
        settings_.push_back(setting);
      } else if (settings_[kind.launches[occurrence]] != setting) {
        kind.order_differs = true;
      }
      launches.push_back(kind.launches[occurrence]);
    }
    processes_overlap_ = processes_overlap_ || run.processes_overlap;
  }

  Matching finish() {
    matching_.doubtful.resize(settings_.size());
    if (matching_.launch_of.size() < 2) return std::move(matching_);
    for (const auto& [likeness, by_process] : kinds_) {
      std::map<std::string, std::size_t> processes_of_rank;
      for (const auto& entry : by_process) ++processes_of_rank[entry.first.first];
      for (const auto& [process, kind] : by_process) {
        const bool may_be_another_process = processes_overlap_ && processes_of_rank[process.first] > 1;
        if (!may_be_another_process && !may_be_another_launch(kind)) continue;
        for (const std::size_t launch : kind.launches) matching_.doubtful[launch] = true;
      }
    }
    return std::move(matching_);
  }

 private:
  // Launches that are alike.
  struct Kind {
    std::vector<std::size_t> launches;
    std::vector<std::size_t> counts;  // by run
    bool order_differs = false;
  };
  // A launch's stream, and the kind of the launch before it there.
  using Setting = std::pair<std::string, const Kind*>;

  static bool may_be_another_launch(const Kind& kind) {
    // A run that has none of them gives their rows no value, right or wrong.
    std::set<std::size_t> counts(kind.counts.begin(), kind.counts.end());
    counts.erase(0);
    return counts.size() > 1 || (kind.order_differs && kind.launches.size() > 1);
  }

  std::string device_of(const Row& row) const { return by_device_ ? row.device : ""; }

  Likeness likeness_of(const Row& row) const {
    const auto address = [](bool counts, const SharedText& text) { return counts ? &text.get() : nullptr; };
    return {device_of(row),
            &row.kernel.get(),
            by_shape_ ? row.grid : "",
            by_shape_ ? row.block : "",
            address(by_range_, row.nvtx_range),
            address(by_registers_, row.registers),
            address(by_shared_memory_, row.shared_memory)};
  }

  // By device and process id. Ids rise as processes start.
  std::map<std::pair<std::string, std::string>, ProcessKey> process_keys(const Table& run) const {
    std::set<std::tuple<std::string, std::string, std::size_t, std::string>> processes;
    for (const Row& row : run.rows)
      processes.emplace(device_of(row), by_rank_ ? row.rank.get() : "", row.process.size(), row.process);
    std::map<std::pair<std::string, std::string>, std::size_t> seen;  // by device and rank
    std::map<std::pair<std::string, std::string>, ProcessKey> keys;
    for (const auto& [device, rank, digits, id] : processes)
      keys[{device, id}] = by_process_ ? ProcessKey{rank, seen[{device, rank}]++} : ProcessKey{};
    return keys;
  }

  bool by_device_;
  bool by_shape_;
  bool by_process_;
  bool by_rank_;
  bool by_range_;
  bool by_registers_;
  bool by_shared_memory_;
  bool by_stream_;
  bool processes_overlap_ = false;
  std::map<Likeness, std::map<ProcessKey, Kind>> kinds_;
  std::vector<Setting> settings_;  // by launch, as in the first run that had it
  Matching matching_;
};

}  // namespace

Matching match_launches(const std::vector<const Table*>& runs) {
  Matcher matcher(runs);
  for (const Table* run : runs) matcher.add(*run);
  return matcher.finish();
}

}  // namespace metric_bisect
