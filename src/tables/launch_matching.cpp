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
#include "tables/process_matching.h"
#include "tables/quantity.h"
#include "tables/trace.h"

namespace metric_bisect {
namespace {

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

class Matcher {
 public:
  Matcher(const std::vector<const Table*>& runs, Origin origin)
      : runs_(runs),
        origin_(origin),
        has_trace_(std::any_of(runs.begin(), runs.end(), is_trace)),
        has_own_numbers_(
            std::all_of(runs.begin(), runs.end(), [](const Table* run) { return run->has_own_numbers; })),
        fields_(runs),
        processes_(runs, fields_, origin) {
    for (std::size_t run = 0; run < runs.size(); ++run) find_kinds(run);
    by_id_ = origin == Origin::exports && ids_agree();
  }

  Matching run() {
    for (std::size_t run = 0; run < runs_.size(); ++run) pair_launches(run);
    for (Launch& launch : launches_)
      launch.is_refuted = launch.is_refuted || (!launch.may_wait && !counts_agree(launch));
    if (origin_ != Origin::one_run) refute_what_may_be_mixed_up();
    // One slow launch says nothing about the others, so times are weighed last.
    for (const Launch& launch : launches_) {
      matching_.is_refuted.push_back(launch.is_refuted || !launch.times_agree());
      matching_.is_uneven.push_back(!matching_.is_refuted.back() && !counts_agree(launch));
    }
    matching_.is_by_id = by_id_;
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
    bool may_wait = false;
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
            !processes_.is_by_id() &&
            (processes_.differ_in_number({std::get<0>(likeness), rank}) || ranks_in_doubt.contains(rank));
        if (may_be_another_process || (!kind.unnumbered.empty() && may_be_another_launch(kind)))
          refute_unless_vouched_for(kind);
      }
    }
  }

  void find_kinds(std::size_t run) {
    std::vector<Kind*>& kinds = kinds_of_rows_.emplace_back();
    for (const Row& row : runs_[run]->rows) {
      const ProcessKey& process = processes_.key_of(run, row);
      Kind& kind = kinds_[fields_.traits_of(row)][process];
      kind.process = process;
      kinds.push_back(&kind);
    }
    processes_overlap_ = processes_overlap_ || runs_[run]->processes_overlap;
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
    return has_common_id || has_own_numbers_ || (fields_.has_process && processes_.is_by_id());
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
      const std::string stream = fields_.has_stream ? row.stream : "";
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
      // Files may come from runs with other inputs, which only the counts would show.
      if (origin_ == Origin::collection && row.flags.has(RowFlag::host_memory)) launch.may_wait = true;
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
      if (launch.runs > 1 && (launch.counted_runs < launch.runs || !counts_agree(launch)))
        launch.is_refuted = true;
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

  const std::vector<const Table*>& runs_;
  Origin origin_;
  bool has_trace_;
  bool has_own_numbers_;
  CommonFields fields_;
  ProcessMatching processes_;
  bool by_id_ = false;
  bool processes_overlap_ = false;
  std::map<LaunchTraits, std::map<ProcessKey, Kind>> kinds_;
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
