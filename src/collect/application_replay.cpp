#include "collect/application_replay.h"

#include <algorithm>

#include "profilers/cupti/process_replies.h"
#include "profilers/observation.h"
#include "tables/launch_matching.h"

namespace metric_bisect {
namespace {

// Bounds the size of a request and of its reply.
constexpr std::size_t kValuesPerRequest = 100'000;

}  // namespace

ApplicationReplay::ApplicationReplay(Profiler& profiler, RunProbe run, Scratch& scratch, Probe probe,
                                     int passes)
    : profiler_(profiler), run_(std::move(run)), probe_(std::move(probe)), passes_(std::max(passes, 1)) {
  probe_.recipe.replay = Replay::application;
  probe_.settings.keep_table = true;
  if (passes_ > 1) probe_.settings.counters_folder = counters_.emplace(scratch).path();
}

bool ApplicationReplay::has_more() const {
  return runs_.empty() || (runs_.back().outcome.succeeded() && static_cast<int>(runs_.size()) < passes_);
}

const ProbeResult& ApplicationReplay::run_next(std::size_t slot) {
  INVARIANT(has_more());
  probe_.settings.slot = slot;
  probe_.recipe.pass = static_cast<int>(runs_.size());
  ProbeResult result = run_(probe_);
  if (runs_.empty()) unfilled_ = result.table.columns;

  const Strings empty = result.table.empty_columns();
  const auto is_new = [&](const Column& column) {
    const auto has_its_name = [&](const Column& other) { return other.name == column.name; };
    return !contains(empty, column.name) && std::any_of(unfilled_.begin(), unfilled_.end(), has_its_name);
  };
  keep_columns(result.table, is_new);
  std::erase_if(unfilled_, [&](const Column& column) { return result.table.column_named(column.name); });
  return runs_.emplace_back(std::move(result));
}

std::vector<ProbeResult> ApplicationReplay::finish() {
  if (runs_.empty()) return {};
  ProbeResult& last = runs_.back();
  const std::size_t own_columns = last.table.columns.size();
  last.table.columns.insert(last.table.columns.end(), unfilled_.begin(), unfilled_.end());
  if (has_more() || !last.outcome.succeeded()) return std::move(runs_);

  Strings metrics;
  for (std::size_t column = own_columns; column < last.table.columns.size(); ++column)
    metrics.push_back(last.table.columns[column].name);
  try {
    if (passes_ > 1 && !metrics.empty()) combine_into_last(metrics);
    if (const Outcome values = check_values(last.table, metrics); values.failed()) last.outcome = values;
  } catch (const Blocked& blocked) {
    last.outcome = blocked.outcome;
  }
  return std::move(runs_);
}

void ApplicationReplay::combine_into_last(const Strings& metrics) {
  std::vector<const Table*> tables;
  for (const ProbeResult& run : runs_) tables.push_back(&run.table);
  const Matching matching = match_launches(tables, Origin::collection);

  Strings files;
  std::vector<std::vector<CounterSource>> sources(matching.is_refuted.size());
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    INVARIANT(runs_[run].sources.size() == runs_[run].table.rows.size());
    for (std::size_t row = 0; row < runs_[run].sources.size(); ++row) {
      const CounterSource& source = runs_[run].sources[row];
      sources[matching.launch_of[run][row]].push_back({files.size() + source.file, source.range});
    }
    append(files, runs_[run].counter_files);
  }

  Table& table = runs_.back().table;
  const std::size_t first_column = table.columns.size() - metrics.size();
  const std::size_t rows_per_request = kValuesPerRequest / (metrics.size() + runs_.size()) + 1;
  for (std::size_t first = 0; first < table.rows.size(); first += rows_per_request) {
    std::vector<std::vector<CounterSource>> wanted;
    for (std::size_t row = first; row < std::min(first + rows_per_request, table.rows.size()); ++row)
      wanted.push_back(std::move(sources[matching.launch_of.back()[row]]));
    std::size_t row = first;
    for (const LaunchRecord& launch : profiler_.combine_passes(metrics, files, wanted)) {
      const Cells values = row_of(launch).values;
      for (std::size_t i = 0; i < values.size(); ++i)
        table.rows.at(row).values.set(first_column + i, values[i]);
      ++row;
    }
  }
}

}  // namespace metric_bisect
