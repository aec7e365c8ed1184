#include "model/name_suggestion.h"

#include <algorithm>
#include <map>
#include <set>

#include "model/metric_name.h"

namespace metric_bisect {
namespace {

using Words = std::multiset<std::string>;

constexpr std::size_t kMostTypos = 2;

// NVIDIA adds and drops these from chip to chip with no change of meaning.
bool is_filler(const std::string& word) { return word == "op" || word == "type" || word == "subpipe"; }

// Half-precision instructions have moved from a pipe of their own to the FMA pipe. Any other extra word, such
// as "hit" or "read", names a part of what the shorter name counts.
bool only_says_where(const std::string& word) { return word == "fma" || word == "pipe"; }

Words words_of(std::string_view base) {
  Words words;
  for (auto& word : split(lower(base), "_.")) {
    if (!is_filler(word)) words.insert(std::move(word));
  }
  return words;
}

std::set<std::string> vocabulary_of(const Strings& bases) {
  std::set<std::string> vocabulary;
  for (const auto& base : bases) {
    for (const auto& word : words_of(base)) vocabulary.insert(word);
  }
  return vocabulary;
}

// A slip of the keyboard makes a word that no metric has. "fp16" for "fp64" is no slip.
bool could_be_a_slip(std::string_view typed, const std::string& candidate,
                     const std::set<std::string>& vocabulary) {
  const Words theirs = words_of(candidate);
  const auto digits = [](std::string text) {
    std::erase_if(text, [](char letter) { return letter < '0' || letter > '9'; });
    return text;
  };
  const Words ours = words_of(typed);
  const auto is_another_real_word = [&](const std::string& word) {
    // "byte" for "bytes" is a slip, although both are words.
    return !theirs.contains(word) && vocabulary.contains(word) && !theirs.contains(word + "s") &&
           !(word.ends_with('s') && theirs.contains(word.substr(0, word.size() - 1)));
  };
  return digits(std::string(typed)) == digits(candidate) &&
         std::none_of(ours.begin(), ours.end(), is_another_real_word);
}

// How many words that do not change the meaning the candidate has besides. Nothing if it means something
// else.
std::optional<std::size_t> extra_words(const Words& ours, const std::string& candidate) {
  const Words theirs = words_of(candidate);
  Strings different;
  std::set_symmetric_difference(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                                std::back_inserter(different));
  const bool is_one_within_other =
      std::max(ours.size(), theirs.size()) - std::min(ours.size(), theirs.size()) == different.size();
  // Without a type to count, "fma" names the whole pipe.
  const bool keeps_a_type = ours.contains("fp16") && theirs.contains("fp16");
  if (!is_one_within_other || !std::all_of(different.begin(), different.end(), only_says_where) ||
      (contains(different, "fma") && !keeps_a_type))
    return std::nullopt;
  return different.size();
}

// Most names fail this, and it is far quicker than taking each apart.
bool holds_every_word(const std::string& base, const Words& words) {
  return std::all_of(words.begin(), words.end(),
                     [&](const std::string& word) { return only_says_where(word) || contains(base, word); });
}

std::string likely_base(const Strings& bases, std::string_view typed) {
  const Words ours = words_of(typed);
  const std::string lower_typed = lower(typed);
  std::set<std::string> vocabulary;
  std::multimap<std::size_t, std::string> ranked;
  for (const auto& base : bases) {
    const std::string lower_base = lower(base);
    if (const auto extra = holds_every_word(lower_base, ours) ? extra_words(ours, base) : std::nullopt) {
      ranked.emplace(*extra, base);
    } else if (std::max(base.size(), typed.size()) - std::min(base.size(), typed.size()) <= kMostTypos) {
      const std::size_t slips = edit_distance(lower_typed, lower_base);
      if (slips > kMostTypos) continue;
      if (vocabulary.empty()) vocabulary = vocabulary_of(bases);
      if (could_be_a_slip(typed, base, vocabulary)) ranked.emplace(kMostTypos + slips, base);
    }
  }
  // Where two are as close, neither is likely.
  return ranked.empty() || ranked.count(ranked.begin()->first) > 1 ? "" : ranked.begin()->second;
}

}  // namespace

std::string likely_same_metric(const Catalog& catalog, std::string_view name) {
  if (catalog.empty() || is_only_ncus(name)) return {};
  // With no "__" to go by, as in dram_bytes.sum, the suffix starts at the first dot.
  const std::string_view base = family_of(name).empty() ? name.substr(0, name.find('.')) : base_of(name);
  const std::string suffix = lower(name.substr(base.size()));
  const std::string meant = catalog.has_base(base) ? std::string(base) : likely_base(catalog.bases(), base);
  if (meant.empty()) return {};
  std::string same = catalog.resolve(meant + suffix);
  if (catalog.knows(same)) return same;
  return catalog.resolve(meant + catalog.nearest_suffix(meant, suffix));
}

}  // namespace metric_bisect
