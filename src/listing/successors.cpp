#include "listing/successors.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/findings.h"
#include "model/metric_name.h"

namespace metric_bisect {
namespace {

// What follows in brackets lists the instructions of one generation, or says that the name is deprecated.
std::string_view gist_of(std::string_view description) {
  return trim(description.substr(0, description.find_first_of("([")));
}

// The old name as a chip from before the change describes it. Nothing if it meant something else.
std::optional<Listing> former_listing(const Target& target, const std::string& old_name,
                                      const std::string& new_name, ChipLibrary& library) {
  const std::string old_base(base_of(old_name));
  const std::string new_base(base_of(new_name));
  const std::string suffix = lower(old_name.substr(old_base.size()));
  if (old_base == new_base || (!suffix.empty() && suffix != new_name.substr(new_base.size()))) return {};
  const std::optional<Listing> now = library.listing_on(target.chip, target.mode, new_base);
  if (!now || gist_of(now->description).empty()) return {};
  for (const Listing& before : library.listings_of(old_base)) {
    if (before.mode == Mode::range && before.unit == now->unit &&
        gist_of(before.description) == gist_of(now->description) &&
        !library.listing_on(before.chip, before.mode, new_base))
      return before;
  }
  return {};
}

}  // namespace

std::optional<Successor> successor_on(const Target& target, const std::string& name, ChipLibrary& library) {
  const Catalog& catalog = library.catalog(target);
  const RuleBase& rules = library.tools().rules;
  const std::string spelt = library.usual_spelling(name);
  const std::optional<Suggestion> suggestion = suggest_name(catalog, rules, spelt);
  if (!suggestion || suggestion->text.empty()) return {};
  Successor guess{suggestion->text, false, "That is a guess from the names."};

  if (const std::optional<std::string> documented = rules.successor_of(spelt)) {
    // NVIDIA's table is older than some chips, which have renamed the successor in turn.
    for (const auto& member : names_in_formula(*documented)) {
      if (!catalog.knows(member) && !successor_on(target, member, library).value_or(guess).is_rename)
        return guess;
    }
    return Successor{suggestion->text, true, "NVIDIA documents it as the successor of nvprof's metric."};
  }
  const std::optional<Listing> before = former_listing(target, spelt, suggestion->text, library);
  if (!before) return guess;
  return Successor{suggestion->text, true,
                   fmt::format("CUPTI describes both as \"{}\".", gist_of(before->description))};
}

}  // namespace metric_bisect
