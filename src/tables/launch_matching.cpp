#include "tables/launch_matching.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "tables/kernel_summary.h"
#include "tables/quantity.h"
#include "tables/trace.h"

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

std::optional<std::size_t> work_column(const Table& table) {
  for (const char* name : {table.counts_by_sass ? kSassWorkMetric : kWorkMetric, "sm__inst_executed.sum",
                           "Instruction Statistics: Executed Instructions", "inst_executed"}) {
    if (const auto column = table.column_named(name)) return column;
  }
  return std::nullopt;
}

// A kernel that polls a barrier runs a few more instructions in one launch than in the next, as cuBLAS's do
// on Hopper. Counts that are further apart than the second of these are of different work.
constexpr double kLeastTolerance = 0.001;
constexpr double kMostJitter = 0.02;

// The counter reads about 1 us longer than the trace, and a kernel that runs alone finds other data in the
// caches.
constexpr double kMostTimeRatio = 2;
constexpr double kTimeSlackNanoseconds = 5000;

bool is_trace(const Table* run) {
  return run->column_named(kKindColumn) && run->column_named(kDurationColumn);
}

// The widest spread, as a share, among counts that are of the same work.
double jitter_of(std::vector<double> counts) {
  std::sort(counts.begin(), counts.end());
  double widest = 0;
  for (std::size_t first = 0, next = 1; next <= counts.size(); ++next) {
    if (next < counts.size() && counts[next] <= counts[next - 1] * (1 + kMostJitter)) continue;
    if (const double spread = counts[next - 1] / counts[first] - 1; spread <= kMostJitter)
      widest = std::max(widest, spread);
    first = next;
  }
  return widest;
}

// Shared texts are equal exactly when they are at one address.
using Likeness =
    std::tuple<std::string, const void*, std::string, std::string, const void*, const void*, const void*>;
// A process's rank, and its place among the processes of that rank on its device.
using ProcessKey = std::pair<std::string, std::size_t>;

// By device, and by rank with process id.
using ProcessKeys = std::map<std::pair<std::string, std::string>, ProcessKey>;
// The kinds of launch that each process of one rank and device has, in the order that the processes began.
using Lineup = std::vector<std::set<Likeness>>;

// The places of the fewer processes among all, if there is only one way to keep their order and their kinds.
std::optional<std::vector<std::size_t>> only_places_of(const Lineup& fewer, const Lineup& all) {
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

class Matcher {
 public:
  Matcher(const std::vector<const Table*>& runs, Origin origin)
      : runs_(runs),
        origin_(origin),
        has_trace_(std::any_of(runs.begin(), runs.end(), is_trace)),
        has_own_numbers_(
            std::all_of(runs.begin(), runs.end(), [](const Table* run) { return run->has_own_numbers; })),
        by_device_(all_runs_give(runs, &Row::device)),
        by_shape_(all_runs_give(runs, &Row::grid)),
        by_process_(all_runs_give(runs, &Row::process)),
        by_process_id_(origin == Origin::one_run || (origin == Origin::exports && share_process_ids(runs))),
        by_rank_(all_runs_give(runs, &Row::rank)),
        by_range_(all_runs_give(runs, &Row::nvtx_range)),
        by_registers_(all_runs_give(runs, &Row::registers)),
        by_shared_memory_(all_runs_give(runs, &Row::shared_memory)),
        by_stream_(all_runs_give(runs, &Row::stream)) {
    std::vector<ProcessKeys> processes;
    for (const Table* run : runs) processes.push_back(process_keys(*run));
    if (by_process_ && !by_process_id_) align_processes(processes);
    for (std::size_t run = 0; run < runs.size(); ++run) find_kinds(*runs[run], processes[run]);
    by_id_ = origin == Origin::exports && ids_agree();
  }

  Matching run() {
    for (std::size_t run = 0; run < runs_.size(); ++run) pair_launches(run);
    for (Launch& launch : launches_) launch.is_refuted = launch.is_refuted || !counts_agree(launch);
    if (origin_ != Origin::one_run) refute_what_may_be_mixed_up();
    // One slow launch says nothing about the others, so times are weighed last.
    for (const Launch& launch : launches_)
      matching_.is_refuted.push_back(launch.is_refuted || !launch.times_agree());
    return std::move(matching_);
  }

 private:
  // Launches that are alike.
  struct Kind {
    std::map<std::string, std::size_t> launches;  // by ID, by call or by place
    std::vector<std::size_t> unnumbered;          // by run: the rows that were paired by their place
    std::vector<std::size_t> counts;              // by run
    ProcessKey process;
    bool order_differs = false;
    bool numbers_differ = false;
  };

  // A launch's stream, and the kind of the launch before it there.
  using Setting = std::pair<std::string, const Kind*>;

  struct Launch {
    Setting setting;
    std::uint64_t repeats = 1;  // more in a summary
    const std::string* kernel = nullptr;
    const std::string* number = nullptr;
    double least_work = std::numeric_limits<double>::max();
    double most_work = 0;
    std::size_t runs = 0;
    std::size_t counted_runs = 0;
    std::optional<double> traced_time;
    std::optional<double> measured_time;
    bool is_refuted = false;

    bool times_agree() const {
      return !traced_time || !measured_time ||
             std::max(*traced_time, *measured_time) <=
                 kMostTimeRatio * std::min(*traced_time, *measured_time) + kTimeSlackNanoseconds;
    }
  };

  // A few launches show less than the whole of a kernel's spread, so it is doubled.
  bool counts_agree(const Launch& launch) {
    return launch.counted_runs == 0 ||
           launch.most_work - launch.least_work <=
               (kLeastTolerance + 2 * jitters_[launch.kernel]) * launch.least_work;
  }

  // Whether two runs have counted the same work for a launch in every one of these processes. It then does
  // not matter which process is taken for which.
  bool do_the_same_work(const std::vector<const Kind*>& kinds) {
    const Kind& first = *kinds.front();
    for (const auto& [key, number] : first.launches) {
      Launch all = launches_[number];
      for (const Kind* kind : kinds) {
        if (kind->counts != first.counts || !kind->launches.contains(key)) return false;
        const Launch& own = launches_[kind->launches.at(key)];
        if (own.counted_runs < 2) return false;
        all.least_work = std::min(all.least_work, own.least_work);
        all.most_work = std::max(all.most_work, own.most_work);
      }
      if (!counts_agree(all)) return false;
    }
    return true;
  }

  void refute_what_may_be_mixed_up() {
    for (const auto& [likeness, by_process] : kinds_) {
      std::map<std::string, std::vector<const Kind*>> kinds_of_rank;
      for (const auto& [process, kind] : by_process) kinds_of_rank[process.first].push_back(&kind);
      std::set<std::string> ranks_in_doubt;
      for (const auto& [rank, kinds] : kinds_of_rank) {
        if (processes_overlap_ && kinds.size() > 1 && !do_the_same_work(kinds)) ranks_in_doubt.insert(rank);
      }
      for (const auto& [process, kind] : by_process) {
        const std::string& rank = process.first;
        const bool may_be_another_process =
            !by_process_id_ &&
            (process_counts_[{std::get<0>(likeness), rank}].size() > 1 || ranks_in_doubt.contains(rank));
        if (may_be_another_process || (!kind.unnumbered.empty() && may_be_another_launch(kind)))
          refute_unless_vouched_for(kind);
      }
    }
  }

  // A filter may leave a process with no rows, which moves those behind it forward.
  void align_processes(std::vector<ProcessKeys>& processes) {
    using DeviceAndRank = std::pair<std::string, std::string>;
    std::map<DeviceAndRank, std::map<std::size_t, Lineup>> lineups;  // by run
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      for (const auto& [device_and_id, key] : processes[run])
        lineups[{device_and_id.first, key.first}][run].emplace_back();
    }
    std::erase_if(lineups, [](const auto& entry) {
      return std::all_of(entry.second.begin(), entry.second.end(), [&](const auto& own) {
        return own.second.size() == entry.second.begin()->second.size();
      });
    });
    for (std::size_t run = 0; run < runs_.size() && !lineups.empty(); ++run) {
      for (const Row& row : runs_[run]->rows) {
        const auto& [rank, place] = processes[run].at({device_of(row), rank_of(row) + '/' + row.process});
        if (const auto found = lineups.find({device_of(row), rank});
            found != lineups.end() && !row.is_transfer())
          found->second.at(run).at(place).insert(likeness_of(row));
      }
    }
    for (const auto& [where, by_run] : lineups) {
      const Lineup& all = std::max_element(by_run.begin(), by_run.end(), [](const auto& a, const auto& b) {
                            return a.second.size() < b.second.size();
                          })->second;
      bool is_aligned = true;
      for (const auto& [run, own] : by_run) {
        if (own.size() == all.size() || runs_[run]->is_cut_short) continue;
        const std::optional<std::vector<std::size_t>> places = only_places_of(own, all);
        is_aligned = is_aligned && places;
        for (auto& [device_and_id, key] : processes[run]) {
          if (places && DeviceAndRank{device_and_id.first, key.first} == where)
            key.second = places->at(key.second);
        }
      }
      if (is_aligned) aligned_.insert(where);
    }
  }

  void find_kinds(const Table& run, const ProcessKeys& processes) {
    std::vector<Kind*>& kinds = kinds_of_rows_.emplace_back();
    for (const Row& row : run.rows) {
      const ProcessKey& process = processes.at({device_of(row), rank_of(row) + '/' + row.process});
      Kind& kind = kinds_[likeness_of(row)][process];
      kind.process = process;
      kinds.push_back(&kind);
    }
    processes_overlap_ = processes_overlap_ || run.processes_overlap;
    std::map<std::pair<std::string, std::string>, std::size_t> counts;
    for (const auto& [device_and_id, process] : processes) ++counts[{device_and_id.first, process.first}];
    for (const auto& [device_and_rank, count] : counts) {
      if (by_process_ && !run.is_cut_short && !aligned_.contains(device_and_rank))
        process_counts_[device_and_rank].insert(count);
    }
  }

  // Runs with different filters give one ID to different kernels.
  bool ids_agree() const {
    if (runs_.size() < 2) return false;
    std::map<std::pair<ProcessKey, std::string>, std::pair<const Kind*, std::size_t>>
        seen;  // with its latest run
    bool has_common_id = false;
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      for (std::size_t row = 0; row < runs_[run]->rows.size(); ++row) {
        if (runs_[run]->rows[row].is_transfer()) continue;
        const Kind* kind = kinds_of_rows_[run][row];
        const std::string& id = runs_[run]->rows[row].launch;
        const auto [entry, is_new] = seen.try_emplace({kind->process, id}, kind, run);
        if (id.empty() || entry->second.first != kind || (!is_new && entry->second.second == run))
          return false;
        entry->second.second = run;
        has_common_id = has_common_id || !is_new;
      }
    }
    return has_common_id || has_own_numbers_ || (by_process_ && by_process_id_);
  }

  void pair_launches(std::size_t run) {
    const Table& table = *runs_[run];
    const std::optional<std::size_t> work = work_column(table);
    const std::optional<std::size_t> time = nanoseconds_column(table);
    const bool is_traced = is_trace(&table);
    // A trace has the branches of a graph in the order that they started, which the counters' run need not
    // keep.
    const bool has_order = !is_traced || origin_ == Origin::exports;
    std::map<ProcessKey, std::map<std::string, const Kind*>> last_launches;  // by stream
    std::map<std::pair<const Kind*, const std::string*>, std::vector<double>> counts;
    std::vector<std::size_t>& numbers = matching_.launch_of.emplace_back();
    for (std::size_t place = 0; place < table.rows.size(); ++place) {
      const Row& row = table.rows[place];
      Kind& kind = *kinds_of_rows_[run][place];
      kind.counts.resize(run + 1);
      kind.counts.back() += has_trace_ ? 1 + row.unsampled : 1;
      const std::string stream = by_stream_ ? row.stream : "";
      // The counters see no copies, so those are no part of a kernel's setting.
      const Setting setting{
          stream, row.is_transfer() ? nullptr : std::exchange(last_launches[kind.process][stream], &kind)};
      const auto [entry, is_new] =
          kind.launches.try_emplace(key_among_alike(row, run, kind), launches_.size());
      if (is_new) launches_.push_back({setting, row.launches, &row.kernel.get(), &row.launch});
      Launch& launch = launches_[entry->second];
      kind.order_differs = kind.order_differs || (has_order && launch.setting != setting);
      kind.numbers_differ = kind.numbers_differ || (has_own_numbers_ && *launch.number != row.launch);
      if (time) (is_traced ? launch.traced_time : launch.measured_time) = to_number(row.values[*time]);
      const std::optional<double> count = work ? to_number(row.values[*work]) : std::nullopt;
      weigh_evidence(launch, row, count);
      if (count > 0) counts[{&kind, launch.kernel}].push_back(*count);
      numbers.push_back(entry->second);
    }
    for (auto& [kind, own] : counts)
      jitters_[kind.second] = std::max(jitters_[kind.second], jitter_of(std::move(own)));
  }

  std::string key_among_alike(const Row& row, std::size_t run, Kind& kind) const {
    if (origin_ == Origin::one_run && row.call != 0) return "call " + std::to_string(row.call);
    if (by_id_ && !row.is_transfer()) return row.launch;
    kind.unnumbered.resize(run + 1);
    return std::to_string(kind.unnumbered.back()++);
  }

  static void weigh_evidence(Launch& launch, const Row& row, std::optional<double> work) {
    ++launch.runs;
    if (launch.repeats != row.launches) launch.is_refuted = true;
    if (!work) return;
    ++launch.counted_runs;
    launch.least_work = std::min(launch.least_work, *work);
    launch.most_work = std::max(launch.most_work, *work);
  }

  // A kernel whose work varies may happen to be the same in the runs that were counted.
  void refute_unless_vouched_for(const Kind& kind) {
    for (const auto& [key, number] : kind.launches) {
      Launch& launch = launches_[number];
      if (launch.runs > 1 && launch.counted_runs < launch.runs) launch.is_refuted = true;
    }
  }

  bool may_be_another_launch(const Kind& kind) const {
    // A run that has none of them gives their rows no value, right or wrong.
    std::set<std::size_t> counts;
    for (std::size_t run = 0; run < kind.counts.size(); ++run) {
      if (!runs_[run]->is_cut_short) counts.insert(kind.counts[run]);
    }
    counts.erase(0);
    const bool work_varies = std::any_of(kind.launches.begin(), kind.launches.end(), [&](const auto& entry) {
      return launches_[entry.second].is_refuted;
    });
    return work_varies || kind.numbers_differ || counts.size() > 1 ||
           (kind.order_differs && kind.launches.size() > 1);
  }

  std::string device_of(const Row& row) const { return by_device_ ? row.device : ""; }

  std::string rank_of(const Row& row) const { return by_rank_ ? row.rank.get() : ""; }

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

  // Ids rise as processes start, and ranks on two machines may share one.
  ProcessKeys process_keys(const Table& run) const {
    std::set<std::tuple<std::string, std::string, std::size_t, std::string>> processes;
    for (const Row& row : run.rows)
      processes.emplace(device_of(row), rank_of(row), row.process.size(), row.process);
    std::map<std::pair<std::string, std::string>, std::size_t> seen;  // by device and rank
    ProcessKeys keys;
    for (const auto& [device, rank, digits, id] : processes) {
      ProcessKey& key = keys[{device, rank + '/' + id}];
      key.first = rank;
      if (by_process_)
        key = by_process_id_ ? ProcessKey{rank + '/' + id, 0} : ProcessKey{rank, seen[{device, rank}]++};
    }
    return keys;
  }

  const std::vector<const Table*>& runs_;
  Origin origin_;
  bool has_trace_;
  bool has_own_numbers_;
  bool by_device_;
  bool by_shape_;
  bool by_process_;
  bool by_process_id_;
  bool by_rank_;
  bool by_range_;
  bool by_registers_;
  bool by_shared_memory_;
  bool by_stream_;
  bool by_id_ = false;
  bool processes_overlap_ = false;
  std::map<std::pair<std::string, std::string>, std::set<std::size_t>> process_counts_;  // by device and rank
  std::set<std::pair<std::string, std::string>> aligned_;  // devices and ranks whose counts differ harmlessly
  std::map<Likeness, std::map<ProcessKey, Kind>> kinds_;
  std::vector<std::vector<Kind*>> kinds_of_rows_;  // by run
  std::vector<Launch> launches_;
  std::map<const std::string*, double> jitters_;  // by kernel
  Matching matching_;
};

}  // namespace

bool counts_work(const Table& run) { return work_column(run).has_value(); }

Matching match_launches(const std::vector<const Table*>& runs, Origin origin) {
  return Matcher(runs, origin).run();
}

}  // namespace metric_bisect
