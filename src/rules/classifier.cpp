#include "rules/classifier.h"

#include <algorithm>
#include <tuple>

namespace metric_bisect {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{256} * 1024;
// A message may run this far into the next chunk.
constexpr std::size_t kOverlapBytes = 4096;
// Undoing prefixes and wraps is slow, and only pasted logs need it: it is done at the start and the end.
constexpr std::size_t kThoroughChunks = 4;
// After this many, a pattern with codes gets one look for each chunk.
constexpr std::size_t kHitsPerPattern = 5000;
constexpr std::size_t kMostMatches = 1000;
constexpr std::size_t kQuotedBytes = 400;
constexpr char kHidden = '\x01';

std::string_view view_of(const re2::StringPiece& piece) { return {piece.data(), piece.size()}; }

std::size_t count_lines(std::string_view text) {
  std::size_t lines = 0;
  for (std::size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++lines;
  return lines;
}

// The lines around a match, clipped.
std::string quote(std::string_view text, std::size_t begin, std::size_t end) {
  const std::size_t earliest = begin - std::min(begin, kQuotedBytes / 2);
  const std::size_t newline = text.substr(earliest, begin - earliest).rfind('\n');
  const std::size_t from = newline == std::string_view::npos ? earliest : earliest + newline + 1;
  std::string_view lines = text.substr(from, kQuotedBytes + 1);
  lines = lines.substr(0, lines.find('\n', end - from - 1));
  return clip(join(split(printable(lines), " \n"), " "), kQuotedBytes);
}

std::string group_named(const RE2& regex, const std::vector<re2::StringPiece>& groups, const char* name) {
  const auto found = regex.NamedCapturingGroups().find(name);
  return found == regex.NamedCapturingGroups().end()
             ? ""
             : printable(view_of(groups[static_cast<std::size_t>(found->second)]));
}

Strings metric_names_in(std::string_view text) {
  Strings names = split(text, ", \n");
  for (auto& name : names) name.erase(name.find_last_not_of('.') + 1);
  return names;
}

bool calls_itself_a_warning(const std::string& line) {
  static const RE2 warning(R"(\b(?:WARN(?:ING)?\b|\w*Warn(?:ing)?:|warning:)|^\[?W\d*[ \]]|\d: W )",
                           RE2::Latin1);
  return RE2::PartialMatch(line, warning);
}

// A warning that names a cause explains a crash after it, and a crash explains an exception after it.
void put_origin_first(std::vector<Match>& matches) {
  const auto promote = [&](const auto& explains) {
    const auto found = std::find_if(matches.begin(), matches.end(), [&](const Match& match) {
      return match.rank == Rank::warning && !match.rule->only_warns && match.line < matches[0].line &&
             explains(match.category);
    });
    if (found != matches.end()) std::rotate(matches.begin(), found, found + 1);
  };
  if (matches.empty()) return;
  if (is_rule_of(matches[0].rule->id, "python"))
    promote([](Category category) { return category == Category::crash || category == Category::timeout; });
  if (matches[0].category == Category::crash) promote(names_a_cause);
}

}  // namespace

void Classifier::feed(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += kChunkBytes) {
    filter_.append(decoder_.decode(bytes.substr(at, kChunkBytes), false), pending_);
    scan_full_chunks();
  }
}

void Classifier::scan_full_chunks() {
  while (pending_.size() >= kChunkBytes + 2 * kOverlapBytes) {
    // Whole lines where it can, so that no code or harmless phrase is cut short.
    const auto line_end_after = [&](std::size_t from) {
      const std::size_t newline = std::string_view(pending_).substr(from, kOverlapBytes / 2).find('\n');
      return newline == std::string_view::npos ? from : from + newline + 1;
    };
    const std::size_t limit = line_end_after(kChunkBytes);
    scan(std::string_view(pending_).substr(0, line_end_after(limit + kOverlapBytes)), limit,
         chunks_++ < kThoroughChunks);
    lines_before_ += count_lines(std::string_view(pending_).substr(0, limit));
    pending_.erase(0, limit);
  }
}

// Only matches that begin before `limit` count. The next chunk has the others whole.
void Classifier::scan(std::string_view chunk, std::size_t limit, bool thorough) {
  if (!thorough) {
    View view{.text = std::string(chunk)};
    search(view, limit);
    return;
  }
  View lines{.text = without_line_prefixes(chunk.substr(0, limit))};
  const std::size_t clean_limit = lines.text.size();
  lines.text += without_line_prefixes(chunk.substr(limit));

  const std::vector<std::size_t> wraps = hard_wraps(lines.text);
  if (wraps.empty()) {
    search(lines, clean_limit);
    return;
  }
  View joined;
  std::size_t from = 0;
  for (const std::size_t wrap : wraps) {
    joined.text.append(lines.text, from, wrap - from);
    joined.joins.push_back(joined.text.size());
    from = wrap + 1;
  }
  joined.text.append(lines.text, from);
  // What is harmless when joined is harmless when cut, too.
  hide_harmless(joined.text, rules_.matching(joined.text));
  for (std::size_t at = 0, skipped = 0; at < joined.text.size(); ++at) {
    while (skipped < wraps.size() && joined.joins[skipped] <= at) ++skipped;
    lines.text[at + skipped] = joined.text[at];
  }
  search(lines, clean_limit);
  search(joined,
         clean_limit - static_cast<std::size_t>(std::lower_bound(wraps.begin(), wraps.end(), clean_limit) -
                                                wraps.begin()));
}

void Classifier::hide_harmless(std::string& text, const std::vector<int>& patterns) {
  for (const int pattern : patterns) {
    const Rule& rule = *rules_.patterns()[static_cast<std::size_t>(pattern)].rule;
    if (!rule.harmless) continue;
    const RE2& regex = rules_.compiled(pattern);
    re2::StringPiece found;
    for (std::size_t at = 0;
         at < text.size() && regex.Match(text, at, text.size(), RE2::UNANCHORED, &found, 1);) {
      has_sign_of_success_ = has_sign_of_success_ || rule.shows_success;
      const auto begin = text.begin() + (found.data() - text.data());
      const auto end = begin + static_cast<std::ptrdiff_t>(found.size());
      std::replace_if(
          begin, end, [](char byte) { return byte != '\n'; }, kHidden);
      at = static_cast<std::size_t>(end - text.begin()) + (found.empty() ? 1 : 0);
    }
  }
}

bool Classifier::is_exhausted(int pattern) const {
  const Rule* rule = rules_.patterns()[static_cast<std::size_t>(pattern)].rule;
  if (rule->harmless) return !rule->shows_success || has_sign_of_success_;
  const bool may_show_other_codes =
      matches_.size() < kMostMatches && rules_.compiled(pattern).NamedCapturingGroups().contains("code");
  return recorded_[static_cast<std::size_t>(pattern)] && !may_show_other_codes;
}

// Follow-on lines look like any error, and must not pass for an unknown one.
bool Classifier::is_follow_on(const std::string& line) const {
  const std::vector<int> patterns = rules_.matching(line);
  return std::any_of(patterns.begin(), patterns.end(), [&](int pattern) {
    return rules_.patterns()[static_cast<std::size_t>(pattern)].rule->rank == Rank::follow_on;
  });
}

void Classifier::search(View& view, std::size_t limit) {
  const std::vector<int> patterns = rules_.matching(view.text);
  const bool has_news =
      std::any_of(patterns.begin(), patterns.end(), [&](int pattern) { return !is_exhausted(pattern); });
  if (!has_news) return;
  hide_harmless(view.text, patterns);
  for (const int pattern : patterns) {
    // Single words need no lines joined, and joining makes words that are not there.
    const Rule& rule = *rules_.patterns()[static_cast<std::size_t>(pattern)].rule;
    if (rule.harmless || (rule.rank == Rank::suspicious && !view.joins.empty())) continue;
    if (!is_exhausted(pattern)) record_hits(pattern, view, limit);
  }
}

void Classifier::record_hits(int pattern, const View& view, std::size_t limit) {
  const auto index = static_cast<std::size_t>(pattern);
  const RE2& regex = rules_.compiled(pattern);
  const Rule* rule = rules_.patterns()[index].rule;
  const int group_count = regex.NumberOfCapturingGroups() + 1;
  std::vector<re2::StringPiece> groups(static_cast<std::size_t>(group_count));
  for (std::size_t at = 0; at < limit && regex.Match(view.text, at, view.text.size(), RE2::UNANCHORED,
                                                     groups.data(), group_count);) {
    const auto begin = static_cast<std::size_t>(groups[0].data() - view.text.data());
    if (begin >= limit) return;
    at = begin + std::max<std::size_t>(groups[0].size(), 1);
    Match match{.rule = rule,
                .code = clip(group_named(regex, groups, "code"), 80),
                .category = rule->category,
                .rank = rule->rank,
                .text = quote(view.text, begin, at),
                .metrics = metric_names_in(group_named(regex, groups, "metrics"))};
    const ResultCode* known = rules_.find_code(rule->codes, match.code);
    if (known != nullptr)
      std::tie(match.code, match.category, match.rank) =
          std::tie(known->number, known->category, known->rank);
    // A code that the table lacks may be a name cut short by a wrap, so it comes after those that it has.
    if (known == nullptr && !rule->codes.empty() && match.rank == Rank::internal)
      match.rank = Rank::unrecognised;
    if (match.rank == Rank::suspicious && calls_itself_a_warning(match.text)) match.code = kInAWarning;
    if ((known == nullptr || !known->harmless) &&
        (!only_looks_wrong(match.rank) || !is_follow_on(match.text))) {
      recorded_[index] = true;
      keep_earliest(std::move(match), view, begin);
    }
    if (++hits_[index] >= kHitsPerPattern || is_exhausted(pattern)) return;
  }
}

// In one chunk, another pattern or view may have found the same rule and code on a later line.
void Classifier::keep_earliest(Match match, const View& view, std::size_t begin) {
  const auto earlier = matches_.find({match.rule, match.code});
  if (earlier != matches_.end() && earlier->second.line <= lines_before_) return;
  const auto joins = std::upper_bound(view.joins.begin(), view.joins.end(), begin) - view.joins.begin();
  match.line = lines_before_ + count_lines(std::string_view(view.text).substr(0, begin)) +
               static_cast<std::size_t>(joins) + 1;
  if (earlier == matches_.end() || match.line < earlier->second.line)
    matches_[{match.rule, match.code}] = std::move(match);
}

std::vector<Match> Classifier::finish() {
  filter_.append(decoder_.decode({}, true), pending_);
  scan_full_chunks();
  scan(pending_, pending_.size(), true);

  std::vector<Match> sorted;
  for (const auto& [key, match] : matches_) (match.rank == Rank::clue ? clues_ : sorted).push_back(match);
  std::sort(sorted.begin(), sorted.end(), [](const Match& a, const Match& b) {
    // On one line, a rule written for the message says more than a table of codes.
    const auto order = [](const Match& match) {
      return std::tuple(match.rank, match.line, !match.rule->codes.empty(), match.rule, match.code);
    };
    return order(a) < order(b);
  });
  // A line gets one finding, and vague ones are dropped beside any that names the failure.
  std::vector<Match> kept;
  for (Match& match : sorted) {
    const bool explained =
        std::any_of(kept.begin(), kept.end(), [&](const Match& better) { return better.line == match.line; });
    const bool vague = match.rank == Rank::unrecognised || only_looks_wrong(match.rank);
    // A stray error may well be why nothing was profiled, so it is kept beside such a line.
    const bool has_failure = std::any_of(kept.begin(), kept.end(), [](const Match& better) {
      return !better.rule->only_warns && better.rank < Rank::nothing_profiled;
    });
    if (explained || (vague && has_failure)) continue;
    if (match.rank != Rank::suspicious) {
      kept.push_back(std::move(match));
    } else if (suspicious_lines_.empty() || suspicious_lines_.back().line != match.line) {
      suspicious_lines_.push_back(std::move(match));
    }
  }
  put_origin_first(kept);
  return kept;
}

std::vector<Match> classify(const RuleBase& rules, std::string_view text) {
  Classifier classifier(rules);
  classifier.feed(text);
  return classifier.finish();
}

Outcome outcome_of(const Match& match) {
  Outcome outcome = failure(match.category, {match.rule->id, match.code}, match.text);
  outcome.suspects = match.metrics;
  return outcome;
}

}  // namespace metric_bisect
