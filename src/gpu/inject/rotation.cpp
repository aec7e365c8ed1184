#include "gpu/inject/rotation.h"

#include <algorithm>
#include <string_view>

namespace metric_bisect::gpu {
namespace {

// Once a kernel has had every pass, each pass gets two more launches in a row. A kernel that alternates
// between two sizes then shows both in one pass.
constexpr std::size_t kLaunchesToCompare = 3;
constexpr std::size_t kRoundsInTheLaunchesSoFar = 2;
// Instruction counts repeat exactly unless a kernel spins or uses atomics.
constexpr double kWorkTolerance = 0.02;

bool counts_instructions(std::string_view metric) {
  return metric.ends_with(".sum") && metric.find("inst_executed") != std::string_view::npos;
}

}  // namespace

Rotation::Rotation(std::vector<MetricGroup> groups) : groups_(std::move(groups)) {
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    for (int pass = 0; pass < std::max(groups_[group].passes, 1); ++pass) steps_.push_back({group, pass});
  }
}

Rotation::Kernel& Rotation::kernel_of(const LaunchRecord& launch) {
  const auto [entry, is_new] = kernels_.try_emplace({launch.kernel, launch.grid, launch.block});
  Kernel& kernel = entry->second;
  if (is_new) {
    kernel.row = launch;
    kernel.row.launches = 0;
    kernel.chosen.resize(steps_.size());
    kernel.recorded.resize(steps_.size());
    kernel.means.resize(groups_.size());
  }
  return kernel;
}

Step Rotation::choose(const LaunchRecord& launch) {
  std::vector<std::size_t>& chosen = kernel_of(launch).chosen;
  const std::size_t fewest = *std::min_element(chosen.begin(), chosen.end());
  const std::size_t wanted = fewest == 0 ? 1 : kLaunchesToCompare;
  ++launches_;
  // A kernel's work may change as the program goes on. Turns that grow with the launches so far let every
  // step see each part of the run, with few changes.
  if (fewest >= wanted && ++launches_in_turn_ * kRoundsInTheLaunchesSoFar * steps_.size() > launches_) {
    launches_in_turn_ = 0;
    current_ = turn_ = (turn_ + 1) % steps_.size();
  }
  while (fewest < wanted && chosen[current_] >= wanted) current_ = (current_ + 1) % steps_.size();
  ++chosen[current_];
  return steps_[current_];
}

void Rotation::move_on() {
  const Step now = steps_[current_];
  const bool is_last_pass = now.pass + 1 >= groups_[now.group].passes;
  current_ = is_last_pass ? current_ - static_cast<std::size_t>(now.pass) : current_ + 1;
}

void Rotation::add(const LaunchRecord& launch, Step step, const Bytes& counter_data, std::size_t range) {
  Kernel& kernel = kernel_of(launch);
  kernel.changed = true;
  ++kernel.row.launches;
  ++kernel.recorded[static_cast<std::size_t>(std::find(steps_.begin(), steps_.end(), step) - steps_.begin())];
  auto& mean = kernel.means[step.group];
  if (!mean) mean = groups_[step.group].new_mean(counter_data);
  mean->add(counter_data, range);

  const auto& names = groups_[step.group].metrics;
  for (std::size_t metric = 0; metric < names.size(); ++metric) {
    const std::optional<double> value = launch.values[metric];
    if (!value || !counts_instructions(names[metric])) continue;
    Spread& spread = kernel.work.try_emplace({step.group, metric}, Spread{*value, *value}).first->second;
    spread = {std::min(spread.least, *value), std::max(spread.most, *value), spread.launches + 1};
  }
}

LaunchRecord Rotation::row_of(const Kernel& kernel) const {
  LaunchRecord row = kernel.row;
  row.values.clear();
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const auto& mean = kernel.means[group];
    const Values values = mean ? mean->values() : Values(groups_[group].metrics.size());
    row.values.insert(row.values.end(), values.begin(), values.end());
  }

  bool was_compared = false;
  for (const auto& [metric, spread] : kernel.work) {
    was_compared = was_compared || spread.launches > 1;
    if (spread.most > spread.least * (1 + kWorkTolerance)) row.flags.add(RowFlag::uneven_work);
  }
  if (steps_.size() == 1) return row;
  row.flags.add(RowFlag::rotated);
  const bool lacks_a_pass =
      std::find(kernel.recorded.begin(), kernel.recorded.end(), 0) != kernel.recorded.end();
  if (lacks_a_pass || !was_compared) row.flags.add(RowFlag::too_few_launches);
  return row;
}

std::vector<LaunchRecord> Rotation::take_changed_rows() {
  std::vector<LaunchRecord> rows;
  for (auto& [key, kernel] : kernels_) {
    if (std::exchange(kernel.changed, false)) rows.push_back(row_of(kernel));
  }
  return rows;
}

}  // namespace metric_bisect::gpu
