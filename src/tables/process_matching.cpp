#include "tables/process_matching.h"

#include <algorithm>
#include <optional>

namespace metric_bisect {
namespace {

template <class Text>
bool all_runs_give(const std::vector<const Table*>& runs, Text Row::*field) {
  return std::all_of(runs.begin(), runs.end(), [&](const Table* run) {
    const auto gives = [&](const Row& row) { return !static_cast<const std::string&>(row.*field).empty(); };
    return run->rows.empty() || std::any_of(run->rows.begin(), run->rows.end(), gives);
  });
}

// Exports of one run, or of runs in a container, have the same process ids.
bool share_process_ids(const std::vector<const Table*>& runs) {
  std::set<std::string> all;
  std::size_t most = 0;
  for (const Table* run : runs) {
    std::set<std::string> own;
    for (const Row& row : run->rows) own.insert(row.process);
    most = std::max(most, own.size());
    all.merge(own);
  }
  return all.size() == most;
}

// The places of the fewer processes among all, if there is only one way to keep their order and their kinds.
std::optional<std::vector<std::size_t>> only_places_of(const std::vector<std::set<LaunchTraits>>& fewer,
                                                       const std::vector<std::set<LaunchTraits>>& all) {
  const auto fits = [&](std::size_t own, std::size_t place) {
    return std::includes(all[place].begin(), all[place].end(), fewer[own].begin(), fewer[own].end());
  };
  std::vector<std::size_t> earliest;
  for (std::size_t place = 0; place < all.size() && earliest.size() < fewer.size(); ++place) {
    if (fits(earliest.size(), place)) earliest.push_back(place);
  }
  std::vector<std::size_t> latest(fewer.size());
  for (std::size_t place = all.size(), left = fewer.size(); place > 0 && left > 0; --place) {
    if (fits(left - 1, place - 1)) latest[--left] = place - 1;
  }
  return earliest == latest ? std::optional(earliest) : std::nullopt;
}

}  // namespace

CommonFields::CommonFields(const std::vector<const Table*>& runs)
    : has_device(all_runs_give(runs, &Row::device)),
      has_shape(all_runs_give(runs, &Row::grid)),
      has_process(all_runs_give(runs, &Row::process)),
      has_rank(all_runs_give(runs, &Row::rank)),
      has_range(all_runs_give(runs, &Row::nvtx_range)),
      has_registers(all_runs_give(runs, &Row::registers)),
      has_shared_memory(all_runs_give(runs, &Row::shared_memory)),
      has_stream(all_runs_give(runs, &Row::stream)) {}

LaunchTraits CommonFields::traits_of(const Row& row) const {
  const auto address = [](bool counts, const SharedText& text) { return counts ? &text.get() : nullptr; };
  return {device_of(row),
          &row.kernel.get(),
          has_shape ? row.grid : "",
          has_shape ? row.block : "",
          address(has_range, row.nvtx_range),
          address(has_registers, row.registers),
          address(has_shared_memory, row.shared_memory)};
}

ProcessMatching::ProcessMatching(const std::vector<const Table*>& runs, const CommonFields& fields,
                                 Origin origin)
    : fields_(fields),
      is_by_id_(origin == Origin::one_run || (origin == Origin::exports && share_process_ids(runs))) {
  for (const Table* run : runs) keys_.push_back(keys_of(*run));
  if (!fields_.has_process || is_by_id_) return;
  for (const auto& [where, lineups] : uneven_lineups(runs)) {
    // A run that was cut short may not have started them all.
    std::set<std::size_t> sizes;
    for (const auto& [run, lineup] : lineups) {
      if (!runs[run]->is_cut_short) sizes.insert(lineup.size());
    }
    if (!align(where, lineups, runs) && sizes.size() > 1) unexplained_.insert(where);
  }
}

const ProcessKey& ProcessMatching::key_of(std::size_t run, const Row& row) const {
  return keys_[run].at({fields_.device_of(row), fields_.rank_of(row) + '/' + row.process});
}

// Ids rise as processes start, and ranks on two machines may share one.
ProcessMatching::Keys ProcessMatching::keys_of(const Table& run) const {
  std::set<std::tuple<std::string, std::string, std::size_t, std::string>> processes;
  for (const Row& row : run.rows)
    processes.emplace(fields_.device_of(row), fields_.rank_of(row), row.process.size(), row.process);
  std::map<DeviceAndRank, std::size_t> seen;
  Keys keys;
  for (const auto& [device, rank, digits, id] : processes) {
    ProcessKey& key = keys[{device, rank + '/' + id}];
    key.first = rank;
    if (fields_.has_process)
      key = is_by_id_ ? ProcessKey{rank + '/' + id, 0} : ProcessKey{rank, seen[{device, rank}]++};
  }
  return keys;
}

// Those of the devices and ranks where the runs differ in their number of processes.
std::map<DeviceAndRank, ProcessMatching::LineupsByRun> ProcessMatching::uneven_lineups(
    const std::vector<const Table*>& runs) const {
  std::map<DeviceAndRank, LineupsByRun> lineups;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const auto& [device_and_id, key] : keys_[run])
      lineups[{device_and_id.first, key.first}][run].emplace_back();
  }
  std::erase_if(lineups, [](const auto& entry) {
    return std::all_of(entry.second.begin(), entry.second.end(), [&](const auto& own) {
      return own.second.size() == entry.second.begin()->second.size();
    });
  });
  for (std::size_t run = 0; run < runs.size() && !lineups.empty(); ++run) {
    for (const Row& row : runs[run]->rows) {
      const auto& [rank, place] = key_of(run, row);
      if (const auto found = lineups.find({fields_.device_of(row), rank});
          found != lineups.end() && !row.is_transfer())
        found->second.at(run).at(place).insert(fields_.traits_of(row));
    }
  }
  return lineups;
}

// A filter may leave a process with no rows, which moves those behind it forward. This moves them back, and
// returns false where their places are in doubt.
bool ProcessMatching::align(const DeviceAndRank& where, const LineupsByRun& lineups,
                            const std::vector<const Table*>& runs) {
  const Lineup& all = std::max_element(lineups.begin(), lineups.end(), [](const auto& a, const auto& b) {
                        return a.second.size() < b.second.size();
                      })->second;
  bool is_aligned = true;
  for (const auto& [run, own] : lineups) {
    if (own.size() == all.size() || runs[run]->is_cut_short) continue;
    const std::optional<std::vector<std::size_t>> places = only_places_of(own, all);
    is_aligned = is_aligned && places;
    for (auto& [device_and_id, key] : keys_[run]) {
      if (places && DeviceAndRank{device_and_id.first, key.first} == where)
        key.second = places->at(key.second);
    }
  }
  return is_aligned;
}

}  // namespace metric_bisect
