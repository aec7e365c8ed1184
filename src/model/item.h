// An item is one thing that a probe may have or lack, and so one thing to bisect.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/enum_names.h"

namespace metric_bisect {

enum class ItemKind {
  metric,
  // ncu's
  section,
  set,
  pattern,
  group,
  breakdown,
  sampled_metric,
  // nvprof's
  event,
  analysis,
  // nvprof's and nsys's
  trace,
  // Parts of a command and of a program. They are in no list of metrics.
  option,
  kernel,
};

// In lists, reports and journals an item is spelt as its kind's prefix and then its name.
constexpr auto kItemPrefixes = enum_names<ItemKind>({{ItemKind::metric, ""},
                                                     {ItemKind::section, "section:"},
                                                     {ItemKind::set, "set:"},
                                                     {ItemKind::pattern, "regex:"},
                                                     {ItemKind::group, "group:"},
                                                     {ItemKind::breakdown, "breakdown:"},
                                                     {ItemKind::sampled_metric, "pmsampling:"},
                                                     {ItemKind::event, "event:"},
                                                     {ItemKind::analysis, "analysis:"},
                                                     {ItemKind::trace, "trace:"},
                                                     {ItemKind::option, "option:"},
                                                     {ItemKind::kernel, "kernel:"}});

struct Item {
  ItemKind kind = ItemKind::metric;
  std::string name;

  bool operator==(const Item&) const = default;
};

using Items = std::vector<Item>;

// `kinds` are those that the profiler has. Any other text is a metric's name, colons and all.
Item parse_item(std::string_view spelling, std::span<const ItemKind> kinds);
Items parse_items(const Strings& spellings, std::span<const ItemKind> kinds);
std::string spelling_of(const Item& item);
Strings spellings_of(const Items& items);
Items metric_items(const Strings& names);

// The names of the items of that kind.
Strings names_of_kind(const Items& items, ItemKind kind);

}  // namespace metric_bisect
