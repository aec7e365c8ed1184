#include "model/item.h"

namespace metric_bisect {

Item parse_item(std::string_view spelling, std::span<const ItemKind> kinds) {
  for (const ItemKind kind : kinds) {
    const std::string_view prefix = kItemPrefixes.of(kind);
    if (spelling.starts_with(prefix)) return {kind, std::string(spelling.substr(prefix.size()))};
  }
  return {ItemKind::metric, std::string(spelling)};
}

Items parse_items(const Strings& spellings, std::span<const ItemKind> kinds) {
  Items items;
  items.reserve(spellings.size());
  for (const auto& spelling : spellings) items.push_back(parse_item(spelling, kinds));
  return items;
}

std::string spelling_of(const Item& item) { return std::string(kItemPrefixes.of(item.kind)) + item.name; }

Strings spellings_of(const Items& items) {
  Strings spellings;
  spellings.reserve(items.size());
  for (const Item& item : items) spellings.push_back(spelling_of(item));
  return spellings;
}

Items metric_items(const Strings& names) { return parse_items(names, {}); }

Strings names_of_kind(const Items& items, ItemKind kind) {
  Strings names;
  for (const Item& item : items) {
    if (item.kind == kind) names.push_back(item.name);
  }
  return names;
}

}  // namespace metric_bisect
