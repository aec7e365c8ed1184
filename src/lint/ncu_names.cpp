#include "lint/ncu_names.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "environment/toolkit.h"
#include "model/metric_name.h"
#include "profilers/observation.h"

namespace metric_bisect {
namespace {

struct NcuFamily {
  const char* start;        // a pattern
  const char* collections;  // the values of --query-metrics-collection that list it
  bool is_listed_whole;     // so that any other name is wrong
};

constexpr auto kNcuFamilies = std::to_array<NcuFamily>({
    {"launch__", "launch", true},
    {"numa__", "numa", true},
    {"nvlink__", "nvlink", true},
    {"group:", "groups", true},
    {"smsp__pcsamp_", "warpsampling stats source", true},
    // ncu also takes each of CUDA's device attributes, and what any section file derives.
    {"device__", "device", false},
    {"derived__", "source", false},
    {"profiler__", "stats", false},
    {"c2clink__|breakdown:|pmsampling:", "", false},
    {"", "source", true},
});

}  // namespace

NcuNames::NcuNames(const Tools& tools) : tools_(tools), program_(find_profiler_program("ncu", "")) {}

const Strings& NcuNames::listed_by(const Strings& options) {
  const auto [entry, is_new] = listings_.try_emplace(options);
  if (!is_new) return entry->second;
  Command command{{program_}};
  append(command.words, options);
  try {
    for (const auto& line : split(query(tools_, command), "\r\n")) {
      const Strings words = split(line, options[0] == "--list-chips" ? "\n" : "\", ");
      if (!words.empty() && !line.starts_with("==")) entry->second.emplace_back(base_of(words[0]));
    }
  } catch (const Blocked&) {
    entry->second.clear();
  }
  return entry->second;
}

const Strings& NcuNames::collection(const std::string& kind) {
  const std::string chips = replace_all(join(listed_by({"--list-chips"}), ","), " ", "");
  return listed_by({"--query-metrics-collection", kind, "--csv", "--chips", chips});
}

std::optional<Remark> NcuNames::remark_on(const std::string& name) {
  Remark remark{name, RemarkKind::unchecked, "Only ncu has names like this, and no ncu was found to ask."};
  if (program_.empty()) return remark;

  const std::string prefix = name.substr(0, name.find(':') + 1);
  const bool is_section_or_set = prefix == "section:" || prefix == "set:";
  const std::string wanted = is_section_or_set ? name.substr(prefix.size()) : std::string(base_of(name));
  Strings listed;
  bool is_whole = true;
  const auto is_in = [&](const Strings& listing) {
    append(listed, listing);
    is_whole = is_whole && !listing.empty();
    return contains(listing, wanted);
  };
  if (is_section_or_set) {
    if (is_in(listed_by({prefix == "set:" ? "--list-sets" : "--list-sections", "--csv"}))) return {};
    is_whole = is_whole && !wanted.starts_with("regex:");
  } else {
    const NcuFamily& family = *std::find_if(
        kNcuFamilies.begin(), kNcuFamilies.end(),
        [&](const NcuFamily& each) { return RE2::PartialMatch(name, "^(" + std::string(each.start) + ")"); });
    for (const auto& kind : split(family.collections, " ")) {
      if (is_in(collection(kind))) return {};
    }
    if (is_in(listed_by({"--list-metrics", "--section", "regex:.*"}))) return {};
    is_whole = is_whole && family.is_listed_whole;
  }

  remark.reason = "Only ncu has names like this, and the installed ncu does not list them all.";
  if (!is_whole) return remark;
  remark.kind = RemarkKind::wrong_name;
  remark.reason = "CUPTI has no such name, and the installed ncu does not list it.";
  if (const std::string meant = nearest(wanted, listed); edit_distance(lower(wanted), lower(meant)) <= 2)
    remark.substitute = {(is_section_or_set ? prefix : "") + meant, "That is a guess from the names."};
  return remark;
}

}  // namespace metric_bisect
