// Finds the same process in several runs of a program, as the first step of matching their launches.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tables/launch_matching.h"

namespace metric_bisect {

// What launches share if they are alike, beginning with the device. Shared texts are equal exactly when they
// are at one address.
using LaunchTraits =
    std::tuple<std::string, const void*, std::string, std::string, const void*, const void*, const void*>;

// The fields that every run gives. Older profilers do not print them all, and what one run lacks cannot tell
// launches apart.
struct CommonFields {
  explicit CommonFields(const std::vector<const Table*>& runs);

  std::string device_of(const Row& row) const { return has_device ? row.device : ""; }
  std::string rank_of(const Row& row) const { return has_rank ? row.rank.get() : ""; }
  LaunchTraits traits_of(const Row& row) const;

  bool has_device;
  bool has_shape;
  bool has_process;
  bool has_rank;
  bool has_range;
  bool has_registers;
  bool has_shared_memory;
  bool has_stream;
};

// A process's rank, and its place among the processes of that rank on its device.
using ProcessKey = std::pair<std::string, std::size_t>;
using DeviceAndRank = std::pair<std::string, std::string>;

class ProcessMatching {
 public:
  ProcessMatching(const std::vector<const Table*>& runs, const CommonFields& fields, Origin origin);

  // The same in each run for the same process.
  const ProcessKey& key_of(std::size_t run, const Row& row) const;
  // Whether the runs have the same process ids, which then leave no doubt.
  bool is_by_id() const { return is_by_id_; }
  // Whether some run has more processes there than another, so that a key may be of two different ones.
  bool differ_in_number(const DeviceAndRank& where) const { return unexplained_.contains(where); }

 private:
  // By device, and by rank with process id.
  using Keys = std::map<std::pair<std::string, std::string>, ProcessKey>;
  // The kinds of launch that each process of one rank and device has, in the order that the processes began.
  using Lineup = std::vector<std::set<LaunchTraits>>;
  using LineupsByRun = std::map<std::size_t, Lineup>;

  Keys keys_of(const Table& run) const;
  std::map<DeviceAndRank, LineupsByRun> uneven_lineups(const std::vector<const Table*>& runs) const;
  bool align(const DeviceAndRank& where, const LineupsByRun& lineups, const std::vector<const Table*>& runs);

  CommonFields fields_;
  bool is_by_id_;
  std::vector<Keys> keys_;  // by run
  std::set<DeviceAndRank> unexplained_;
};

}  // namespace metric_bisect
