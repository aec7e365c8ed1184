#include "model/catalog.h"

#include <algorithm>

#include "model/metric_name.h"

namespace metric_bisect {
namespace {

std::string with_default_suffix(const CatalogEntry& entry) {
  constexpr std::array kDefaults = {".sum", ".ratio", ".avg.pct_of_peak_sustained_elapsed", ""};
  return entry.base + kDefaults.at(static_cast<std::size_t>(entry.kind));
}

std::string_view suffix_of(std::string_view name) { return name.substr(base_of(name).size()); }

}  // namespace

Catalog::Catalog(std::vector<CatalogEntry> entries, Suffixes suffixes) : suffixes_(std::move(suffixes)) {
  for (auto& entry : entries) {
    if (by_lower_base_.emplace(lower(entry.base), entries_.size()).second)
      entries_.push_back(std::move(entry));
  }
}

Strings Catalog::names() const {
  Strings result;
  for (const auto& entry : entries_) result.push_back(with_default_suffix(entry));
  std::sort(result.begin(), result.end());
  return result;
}

const CatalogEntry* Catalog::find(std::string_view name) const {
  const auto found = by_lower_base_.find(lower(base_of(name)));
  return found == by_lower_base_.end() ? nullptr : &entries_[found->second];
}

const Strings& Catalog::suffixes_of(const CatalogEntry& entry) const {
  static const Strings none;
  return entry.kind == MetricKind::plain ? none : suffixes_.at(static_cast<std::size_t>(entry.kind));
}

std::string Catalog::resolve(std::string_view name) const {
  const CatalogEntry* entry = find(name);
  if (entry == nullptr) return resolve_capitals(name);
  return suffix_of(name).empty() ? with_default_suffix(*entry) : entry->base + lower(suffix_of(name));
}

bool Catalog::knows(std::string_view resolved) const {
  const CatalogEntry* entry = find(resolved);
  return entry != nullptr &&
         (suffixes_of(*entry).empty() || contains(suffixes_of(*entry), suffix_of(resolved)));
}

bool Catalog::is_device_level(std::string_view name) const {
  const CatalogEntry* entry = find(name);
  return entry != nullptr && entry->device_level;
}

Strings Catalog::bases() const {
  Strings bases;
  for (const auto& entry : entries_) bases.push_back(entry.base);
  return bases;
}

std::string Catalog::nearest_suffix(std::string_view base, std::string_view suffix) const {
  const CatalogEntry* entry = find(base);
  const std::string best = entry == nullptr ? "" : nearest(suffix, suffixes_of(*entry));
  return edit_distance(suffix, best) <= suffix.size() / 2 ? best : "";
}

// LIKWID writes a name in capitals, with one underscore for each "__" and each dot.
std::string Catalog::resolve_capitals(std::string_view name) const {
  const auto flattened = [](const std::string& text) { return upper(join(split(text, "_."), "_")); };
  if (upper(name) != name || contains(name, "__")) return std::string(name);
  for (const auto& entry : entries_) {
    // Most differ at once, and flattening every name is slow.
    if (!name.starts_with(upper(std::string_view(entry.base).substr(0, 2)))) continue;
    const std::string base = flattened(entry.base);
    if (base == name) return with_default_suffix(entry);
    if (!name.starts_with(base + "_")) continue;
    static const Strings plainest{".sum", ".avg", ".min", ".max", ".ratio", ".pct"};
    for (const auto& suffix : suffixes_of(entry).empty() ? plainest : suffixes_of(entry)) {
      if (flattened(suffix) == name.substr(base.size() + 1)) return entry.base + suffix;
    }
  }
  return std::string(name);
}

Strings Catalog::unrelated_names(std::size_t count) const { return pick_unrelated(names(), count); }

Strings pick_unrelated(const Strings& names, std::size_t count) {
  Strings picked;
  for (const auto& unit : units_by_size(names)) {
    if (picked.size() == count) break;
    // The shortest name of a unit is its plainest counter.
    const std::string* shortest = nullptr;
    for (const auto& name : names) {
      if (unit_of(name) == unit && (shortest == nullptr || name.size() < shortest->size())) shortest = &name;
    }
    if (shortest != nullptr) picked.push_back(*shortest);
  }
  const std::size_t spread = std::min(count, names.size());
  for (std::size_t i = 0; i < spread && picked.size() < count; ++i) {
    const auto& name = names[i * names.size() / spread];
    if (!contains(picked, name)) picked.push_back(name);
  }
  return picked;
}

}  // namespace metric_bisect
