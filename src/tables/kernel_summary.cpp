#include "tables/kernel_summary.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "tables/quantity.h"
#include "tables/trace.h"
#include "tables/trace_join.h"

namespace metric_bisect {
namespace {

class Mean {
 public:
  void add(std::string_view value, std::uint64_t launches) {
    if (value.empty()) return;
    if (launches_ == 0) first_ = value;
    all_alike_ = all_alike_ && value == first_;
    launches_ += launches;
    const std::optional<double> number = to_number(value);
    is_numeric_ = is_numeric_ && number;
    sum_ += static_cast<long double>(number.value_or(0)) * static_cast<long double>(launches);
    weighted_sum_ = sum_;
    weight_ = launches_;
  }

  // The launches of one process, as a sample of `stands_for`.
  void add_sample(const Mean& sample, std::uint64_t stands_for) {
    if (sample.launches_ == 0) return;
    if (launches_ == 0) first_ = sample.first_;
    all_alike_ = all_alike_ && sample.all_alike_ && sample.first_ == first_;
    is_numeric_ = is_numeric_ && sample.is_numeric_;
    launches_ += sample.launches_;
    sum_ += sample.sum_;
    stands_for = std::max(stands_for, sample.launches_);
    weighted_sum_ +=
        sample.sum_ * (static_cast<long double>(stands_for) / static_cast<long double>(sample.launches_));
    weight_ += stands_for;
  }

  // Values for every launch are no sample, and need no weights.
  void drop_weights_if_whole(std::uint64_t launches) {
    if (launches_ != launches) return;
    weighted_sum_ = sum_;
    weight_ = launches_;
  }

  double sum() const { return static_cast<double>(sum_); }

  bool is_of_fewer_than(std::uint64_t launches) const { return launches_ > 0 && launches_ < launches; }

  // For that many launches, if they are like those that were measured.
  std::optional<double> scaled_to(std::uint64_t launches) const {
    if (!is_numeric_ || launches_ == 0) return std::nullopt;
    return static_cast<double>(weighted_sum_ * static_cast<long double>(launches) /
                               static_cast<long double>(weight_));
  }

  std::string mean() const {
    if (all_alike_) return first_;
    return is_numeric_ ? format_number(static_cast<double>(weighted_sum_ / static_cast<long double>(weight_)))
                       : "";
  }

  // A total that lacks some launches would be a wrong number.
  std::string total(std::uint64_t launches) const {
    if (!is_numeric_ || launches_ != launches) return {};
    // A mean of whole numbers, times their count, may be off in its last digit.
    constexpr double kRoundingError = 1e-14;
    const double whole = std::round(sum());
    return format_number(std::abs(whole - sum()) <= kRoundingError * std::abs(whole) ? whole : sum());
  }

 private:
  std::string first_;
  bool all_alike_ = true;
  bool is_numeric_ = true;
  long double sum_ = 0;
  std::uint64_t launches_ = 0;
  long double weighted_sum_ = 0;
  std::uint64_t weight_ = 0;
};

struct Tally {
  std::uint64_t in_rows = 0;
  std::uint64_t unsampled = 0;

  void add(const Row& row) {
    in_rows += row.launches;
    unsampled += row.unsampled;
  }
};

// How many launches some rows of one kernel stand for, where the same runs could have had each of them.
std::uint64_t count_launches(const Merged& launches, const std::vector<std::size_t>& places) {
  std::uint64_t distinct = 0;
  std::uint64_t most_others = 0;
  Tally smallest{UINT64_MAX};
  for (const std::size_t place : places) {
    const Row& row = launches.table.rows[place];
    if (launches.is_joined_by_id && !row.flags.has(RowFlag::runs_differ)) distinct += row.launches;
  }
  for (const auto& run : launches.runs) {
    const auto scope = launches.scopes.find(run);
    if (scope != launches.scopes.end() && !scope->second.covers(launches.table.rows[places.front()]))
      continue;
    Tally own;
    std::uint64_t others = 0;
    for (const std::size_t place : places) {
      const Row& row = launches.table.rows[place];
      const auto refuted = launches.refuted_in.find(place);
      const bool was_left_out = refuted != launches.refuted_in.end() && contains(refuted->second, run);
      if (contains(launches.missing_from[place], run) && !was_left_out) continue;
      own.add(row);
      if (!launches.is_joined_by_id || row.flags.has(RowFlag::runs_differ)) others += row.launches;
    }
    // Rows that could not be joined may still be the same launches, so the run with the most counts.
    most_others = std::max(most_others, others);
    if (own.in_rows > 0 && own.in_rows < smallest.in_rows) smallest = own;
  }
  // The launches that a sample passed over are those that another run may have rows for.
  const std::uint64_t in_rows = distinct + most_others;
  return in_rows == 0 ? 0 : std::max(in_rows, smallest.in_rows + smallest.unsampled);
}

struct Kernel {
  Row row;
  Strings missing_from;
  std::vector<Mean> means;
  bool has_estimates = false;       // its rows are means of some launches already
  bool mixes_runs = false;          // no one run has all its rows, so their sum is no run's total
  std::vector<std::size_t> places;  // of its rows
};

void add_launch(const Row& launch, const Strings& missing_from, Kernel& kernel) {
  kernel.row.has_exact_duration = kernel.row.has_exact_duration && launch.has_exact_duration;
  kernel.row.flags.add(launch.flags);
  kernel.has_estimates =
      kernel.has_estimates || launch.flags.has(RowFlag::rotated) || launch.flags.has(RowFlag::estimated);
  if (launch.unsampled > 0 || kernel.has_estimates) kernel.row.flags.add(RowFlag::estimated);
  // What differs among the launches is not the kernel's.
  for (const auto field : {&Row::process, &Row::stream}) {
    if (kernel.row.*field != launch.*field) (kernel.row.*field).clear();
  }
  for (const auto field : {&Row::nvtx_range, &Row::registers, &Row::shared_memory}) {
    if (kernel.row.*field != launch.*field) kernel.row.*field = SharedText();
  }
  for (const auto& run : missing_from) {
    if (!contains(kernel.missing_from, run)) kernel.missing_from.push_back(run);
  }
}

// In order. Empty if a row has none.
std::string ranks_in(const std::vector<Row>& rows, const std::vector<std::size_t>& places) {
  std::set<std::pair<std::size_t, std::string>> ranks;
  for (const std::size_t place : places) {
    if (rows[place].rank.get().empty()) return {};
    for (const auto& rank : rows[place].ranks()) ranks.emplace(rank.size(), rank);
  }
  Strings names;
  for (const auto& [digits, rank] : ranks) names.push_back(rank);
  return join(names, " ");
}

template <class Key>
std::map<std::string, std::vector<std::size_t>> places_by(const Merged& launches, const Kernel& kernel,
                                                          Key key_of) {
  std::map<std::string, std::vector<std::size_t>> groups;
  for (const std::size_t place : kernel.places) groups[key_of(launches.table.rows[place])].push_back(place);
  return groups;
}

template <class Predicate>
bool has_row(const Merged& launches, const Kernel& kernel, Predicate is_meant) {
  return std::any_of(kernel.places.begin(), kernel.places.end(),
                     [&](std::size_t place) { return is_meant(launches.table.rows[place]); });
}

// Each rank is counted by itself, since it may have files of its own. Means over sets of ranks that overlap
// cannot be.
std::uint64_t count_all_ranks(const Merged& launches, const Kernel& kernel) {
  const bool is_by_rank = !has_row(launches, kernel, [](const Row& row) {
    return row.rank.get().empty() || (row.has_several_ranks() && row.flags.has(RowFlag::runs_differ));
  });
  std::uint64_t count = 0;
  for (const auto& [rank, places] :
       places_by(launches, kernel, [&](const Row& row) { return is_by_rank ? row.rank.get() : ""; }))
    count += count_launches(launches, places);
  return count;
}

// Each process takes a sample of its own, which stands for its own launches only.
void add_up(const Merged& launches, Kernel& kernel) {
  const std::vector<Row>& rows = launches.table.rows;
  const bool is_sample = has_row(launches, kernel, [](const Row& row) { return row.unsampled > 0; });
  const auto samples = places_by(
      launches, kernel, [&](const Row& row) { return is_sample ? row.rank.get() + '/' + row.process : ""; });
  for (const auto& [process, places] : samples) {
    std::vector<Mean> means(kernel.means.size());
    for (const std::size_t place : places) {
      for (std::size_t column = 0; column < means.size(); ++column)
        means[column].add(rows[place].values[column], rows[place].launches);
    }
    const std::uint64_t stands_for = samples.size() == 1 ? 0 : count_launches(launches, places);
    for (std::size_t column = 0; column < means.size(); ++column)
      kernel.means[column].add_sample(means[column], stands_for);
  }
  kernel.mixes_runs = std::any_of(kernel.places.begin(), kernel.places.end(),
                                  [&](std::size_t place) { return launches.refuted_in.contains(place); }) &&
                      std::all_of(launches.runs.begin(), launches.runs.end(),
                                  [&](const std::string& run) { return contains(kernel.missing_from, run); });
  kernel.row.launches = count_all_ranks(launches, kernel);
  for (Mean& mean : kernel.means) mean.drop_weights_if_whole(kernel.row.launches);
  kernel.row.unsampled = 0;
  kernel.row.rank = ranks_in(rows, kernel.places);
}

std::vector<Kernel> kernels_in(const Merged& launches) {
  std::vector<Kernel> kernels;
  std::map<std::tuple<std::string, const void*, std::string, std::string>, std::size_t> places;
  for (std::size_t i = 0; i < launches.table.rows.size(); ++i) {
    const Row& launch = launches.table.rows[i];
    if (launch.is_transfer()) continue;
    const auto [place, is_new] =
        places.try_emplace({launch.device, &launch.kernel.get(), launch.grid, launch.block}, kernels.size());
    if (is_new) kernels.push_back({.row = launch, .means = std::vector<Mean>(launches.table.columns.size())});
    add_launch(launch, launches.missing_from[i], kernels[place->second]);
    kernels[place->second].places.push_back(i);
  }
  for (Kernel& kernel : kernels) add_up(launches, kernel);
  return kernels;
}

}  // namespace

std::optional<std::size_t> time_column(const Table& table) {
  for (const char* name : {kDurationColumn, kTimeMetric, "GPU Speed Of Light Throughput: Duration",
                           "Duration", "gpu__time_duration.avg", "gpc__cycles_elapsed.max",
                           "sm__cycles_elapsed.max", "sm__cycles_elapsed.avg", "sm__cycles_elapsed.sum"}) {
    if (const auto column = table.column_named(name)) return column;
  }
  return std::nullopt;
}

std::optional<std::size_t> nanoseconds_column(const Table& table) {
  const std::optional<std::size_t> time = time_column(table);
  return time && table.columns[*time].unit == "ns" ? time : std::nullopt;
}

bool has_every_time(const Table& kernels) {
  const std::optional<std::size_t> time = time_column(kernels);
  return time && std::none_of(kernels.rows.begin(), kernels.rows.end(), [&](const Row& row) {
           return row.flags.has(RowFlag::too_few_launches) && row.values[*time].empty();
         });
}

std::optional<double> total_of(const Row& kernel, std::size_t column) {
  const std::optional<double> mean = to_number(kernel.values[column]);
  return mean ? std::optional(*mean * static_cast<double>(kernel.launches)) : std::nullopt;
}

namespace {

void drop_needless_estimates(Merged& kernels) {
  if (kernels.rows_with(RowFlag::estimated) == 0)
    keep_columns(kernels.table,
                 [](const Column& column) { return !column.name.starts_with(kEstimatePrefix); });
}

// With every column of estimates.
Merged summarise(const Merged& launches) {
  std::vector<Kernel> kernels = kernels_in(launches);
  const std::optional<std::size_t> time = time_column(launches.table);
  const auto weight = [&](const Kernel& kernel) {
    return time ? kernel.means[*time].scaled_to(kernel.row.launches).value_or(0)
                : static_cast<double>(kernel.row.launches);
  };
  std::stable_sort(kernels.begin(), kernels.end(),
                   [&](const Kernel& a, const Kernel& b) { return weight(a) > weight(b); });

  Merged summary{
      .table = {.columns = launches.table.columns}, .runs = launches.runs, .problems = launches.problems};
  std::vector<std::size_t> summed;
  for (std::size_t column = 0; column < launches.table.columns.size(); ++column) {
    const Column& source = launches.table.columns[column];
    if (!source.name.ends_with(".sum") && column != time) continue;
    summed.push_back(column);
    summary.table.columns.push_back({"total:" + source.name, source.unit, source.run});
  }
  for (const std::size_t column : summed) {
    const Column& source = launches.table.columns[column];
    summary.table.columns.push_back({kEstimatePrefix + source.name, source.unit, source.run});
  }
  for (Kernel& kernel : kernels) {
    kernel.row.values.clear();
    for (const Mean& mean : kernel.means) kernel.row.values.push_back(mean.mean());
    for (const std::size_t column : summed) {
      const bool is_exact = !kernel.has_estimates || (kernel.row.has_exact_duration &&
                                                      launches.table.columns[column].name == kDurationColumn);
      kernel.row.values.push_back(
          is_exact && !kernel.mixes_runs ? kernel.means[column].total(kernel.row.launches) : "");
    }
    for (const std::size_t column : summed) {
      const std::optional<double> total = kernel.means[column].scaled_to(kernel.row.launches);
      kernel.row.values.push_back(total ? format_number(std::round(*total)) : "");
      if (kernel.means[column].is_of_fewer_than(kernel.row.launches) &&
          !kernel.row.flags.has(RowFlag::runs_differ))
        kernel.row.flags.add(RowFlag::estimated);
    }
    summary.table.rows.push_back(std::move(kernel.row));
    summary.occurrences.push_back(1);
    summary.missing_from.push_back(std::move(kernel.missing_from));
  }
  // A start belongs to one launch and a size to a copy, so a summary has neither.
  for (const char* name : {kStartColumn, kBytesColumn}) summary.drop_column(name);
  return summary;
}

void add_column(Merged& kernels, Column column, const std::function<std::string(const Row&)>& cell_of) {
  for (Row& row : kernels.table.rows) row.values.set(kernels.table.columns.size(), cell_of(row));
  kernels.table.columns.push_back(std::move(column));
}

void add_shares(Merged& kernels) {
  const std::optional<std::size_t> time = time_column(kernels.table);
  if (!time) return;
  const Column source = kernels.table.columns[*time];
  const std::optional<std::size_t> total = kernels.table.column_named("total:" + source.name);
  if (total && source.name != kDurationColumn && nanoseconds_column(kernels.table) == time)
    add_column(kernels, {kTotalDurationColumn, source.unit, source.run},
               [&](const Row& row) { return std::string(row.values[*total]); });

  if (!has_every_time(kernels.table)) return;
  double all = 0;
  for (const Row& row : kernels.table.rows) all += total_of(row, *time).value_or(0);
  add_column(kernels, {kShareColumn, "%", source.run}, [&](const Row& row) {
    constexpr double kStepsInAPercent = 1e4;
    const std::optional<double> own = total_of(row, *time);
    return own && all > 0 ? format_number(std::round(100 * kStepsInAPercent * *own / all) / kStepsInAPercent)
                          : "";
  });
}

}  // namespace

Merged summarise_kernels(const Merged& launches) {
  Merged kernels = summarise(launches);
  drop_needless_estimates(kernels);
  return kernels;
}

Merged kernel_table(const Merged& launches, const Trace* trace, bool trace_has_own_run) {
  const bool has_values = trace == nullptr || !launches.table.rows.empty();
  Merged kernels = summarise(has_values ? launches : trace->totals().kernels);
  if (has_values && trace != nullptr)
    kernels = join_kernels(kernels, summarise_kernels(trace->totals().kernels), trace_has_own_run);
  drop_needless_estimates(kernels);
  kernels.problems = launches.problems;
  kernels.is_incomplete = launches.is_incomplete;
  add_shares(kernels);
  return kernels;
}

}  // namespace metric_bisect
