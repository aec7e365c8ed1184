#pragma once

#include <array>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {

// `plain` names, such as nvprof's, take no suffix.
enum class MetricKind { counter, ratio, throughput, plain };

struct CatalogEntry {
  std::string base;
  MetricKind kind = MetricKind::plain;
  bool device_level = false;  // as far as the profiler says: a hint
};

// The metrics that a profiler lists for a chip.
class Catalog {
 public:
  using Suffixes = std::array<Strings, 3>;  // by kind, where the profiler lists them

  Catalog() = default;
  explicit Catalog(std::vector<CatalogEntry> entries, Suffixes suffixes = {});

  bool empty() const { return entries_.empty(); }
  // Every base metric with its default suffix, sorted.
  Strings names() const;
  // The name in the catalogue's own case, with a suffix if it had none. An unknown name stays as it is.
  std::string resolve(std::string_view name) const;
  bool knows(std::string_view resolved) const;
  bool is_device_level(std::string_view name) const;
  bool has_base(std::string_view name) const { return find(name) != nullptr; }
  Strings bases() const;
  // Among those that the base takes. Empty if none is close.
  std::string nearest_suffix(std::string_view base, std::string_view suffix) const;
  // Up to `count` metrics that have as little in common as the names allow.
  Strings unrelated_names(std::size_t count) const;

 private:
  const CatalogEntry* find(std::string_view name) const;
  std::string resolve_capitals(std::string_view name) const;
  const Strings& suffixes_of(const CatalogEntry& entry) const;

  std::vector<CatalogEntry> entries_;
  Suffixes suffixes_;
  std::unordered_map<std::string, std::size_t> by_lower_base_;
};

// Up to `count` of the sorted names: one from each of the largest units, then others spread evenly.
Strings pick_unrelated(const Strings& names, std::size_t count);

}  // namespace metric_bisect
