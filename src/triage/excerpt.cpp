#include "triage/excerpt.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "model/kernel_name.h"
#include "model/message.h"
#include "rules/classifier.h"
#include "rules/log_text.h"

namespace metric_bisect {
namespace {

// The last hit is kept besides these.
constexpr std::size_t kHitsKept = 200;
constexpr std::size_t kLongestHit = 8192;

// Takes out each word without which the pattern still matches.
std::string needed_words(std::string text, const RE2& pattern) {
  static const RE2 word(R"([A-Za-z_\x80-\xff][\w\x80-\xff]*)", RE2::Latin1);
  re2::StringPiece found;
  for (std::size_t at = 0; word.Match(text, at, text.size(), RE2::UNANCHORED, &found, 1);) {
    const auto begin = static_cast<std::size_t>(found.data() - text.data());
    at = begin + found.size();
    if (found.size() == 1) continue;
    std::string without = std::string(text).replace(begin, found.size(), kRedacted);
    if (!RE2::PartialMatch(without, pattern)) continue;
    text = std::move(without);
    at = begin + std::string_view(kRedacted).size();
  }
  return text;
}

class Excerpt {
 public:
  explicit Excerpt(std::string text) : text_(std::move(text)) {
    if (!text_.empty() && !text_.ends_with('\n')) text_ += '\n';
    for (std::size_t at = 0; at < text_.size(); at = text_.find('\n', at) + 1) starts_.push_back(at);
  }

  const std::string& text() const { return text_; }

  void keep_profilers_lines() {
    static const RE2 own(
        R"(((?:==(?:PROF|WARNING|ERROR|\d+)==|={8} (?:Error|Warning)).*|Generating '[^']*\.qdstrm'|^Generated:\s*$)"
        R"(|Completed Stage: (?:Warm Up|Post Processing)))",
        RE2::Latin1);
    const bool lists_kernels = !available_kernels(text_).empty();
    for (std::size_t number = 0; number < starts_.size(); ++number) {
      if (std::string message; RE2::PartialMatch(line(number), own, &message)) whole_[number] = message;
      if (lists_kernels && contains(line(number), "Available Kernels:"))
        whole_[number] = fmt::format("Available Kernels:\n1. {}", kRedacted);
    }
  }

  // False if the pattern has no hit.
  bool keep_hits(const RE2& pattern, bool is_failure) {
    std::vector<re2::StringPiece> hits;
    re2::StringPiece found;
    for (std::size_t at = 0;
         at < text_.size() && pattern.Match(text_, at, text_.size(), RE2::UNANCHORED, &found, 1);) {
      at = offset_of(found) + std::max<std::size_t>(found.size(), 1);
      if (hits.size() > kHitsKept) hits.pop_back();
      hits.push_back(found);
    }
    for (const re2::StringPiece& hit : hits) {
      const std::size_t first = line_at(offset_of(hit));
      if (is_failure || &hit == &hits.front() || &hit == &hits.back() || whole_.contains(first))
        keep_hit(hit, pattern, is_failure);
    }
    return !hits.empty();
  }

  // For a message that a terminal cut in two.
  void keep_joined(std::size_t number) {
    if (number + 1 < starts_.size()) whole_[number] = line(number) + line(number + 1);
  }

  std::string result() const {
    std::map<std::size_t, std::string> kept = whole_;
    for (const auto& [number, parts] : parts_) kept.try_emplace(number, join(parts, "\n"));
    std::string excerpt;
    std::size_t next = 0;
    const auto pass_to = [&](std::size_t number) {
      const auto is_blank = [&](std::size_t each) { return trim(line(each)).empty(); };
      for (; next < number && is_blank(next); ++next) excerpt += '\n';
      if (next < number) excerpt += fmt::format("({} left out)\n", count_of(number - next, "line"));
      next = number + 1;
    };
    for (const auto& [number, words] : kept) {
      pass_to(number);
      excerpt += words + "\n";
    }
    pass_to(starts_.size());
    return excerpt;
  }

 private:
  std::string line(std::size_t number) const {
    return text_.substr(starts_[number], text_.find('\n', starts_[number]) - starts_[number]);
  }
  std::size_t offset_of(const re2::StringPiece& hit) const {
    return static_cast<std::size_t>(hit.data() - text_.data());
  }
  std::size_t line_at(std::size_t offset) const {
    return static_cast<std::size_t>(std::upper_bound(starts_.begin(), starts_.end(), offset) -
                                    starts_.begin()) -
           1;
  }

  void keep_hit(const re2::StringPiece& hit, const RE2& pattern, bool is_failure) {
    const std::string matched(hit.data(), hit.size());
    const std::size_t first = line_at(offset_of(hit));
    if (is_failure) {
      const std::size_t last = line_at(offset_of(hit) + std::max<std::size_t>(hit.size(), 1) - 1);
      // A row of CSV names its process, host and kernel.
      const bool is_row = contains(line(first), "\",\"") && first == last;
      whole_[first] = is_row ? matched : line(first);
      if (last != first) whole_[last] = line(last);
    }
    if (matched.size() > kLongestHit) return;
    const std::string words = needed_words(matched, pattern);
    for (std::size_t at = 0, number = first; at < words.size(); ++number) {
      const std::size_t end = std::min(words.find('\n', at), words.size());
      const std::string part = words.substr(at, end - at);
      if (!contains(parts_[number], part)) parts_[number].push_back(part);
      at = end + 1;
    }
  }

  std::string text_;
  std::vector<std::size_t> starts_;
  // By line.
  std::map<std::size_t, std::string> whole_;
  std::map<std::size_t, Strings> parts_;
};

}  // namespace

std::string excerpt_of(const RuleBase& rules, const std::string& log) {
  Classifier classifier(rules);
  classifier.feed(log);
  std::vector<Match> failures = classifier.finish();
  if (std::all_of(failures.begin(), failures.end(),
                  [](const Match& match) { return match.rule->only_warns || match.rank == Rank::stray; }))
    failures.insert(failures.end(), classifier.suspicious_lines().begin(),
                    classifier.suspicious_lines().end());

  Excerpt excerpt(without_line_prefixes(log));
  excerpt.keep_profilers_lines();
  std::set<const Rule*> shown;
  for (const int pattern : rules.matching(excerpt.text())) {
    const Rule* rule = rules.patterns()[static_cast<std::size_t>(pattern)].rule;
    const bool is_failure =
        std::any_of(failures.begin(), failures.end(), [&](const Match& match) { return match.rule == rule; });
    if ((is_failure || rule->shows_success || rule->rank == Rank::clue) &&
        excerpt.keep_hits(rules.compiled(pattern), is_failure))
      shown.insert(rule);
  }
  for (const Match& match : failures) {
    if (!shown.contains(match.rule)) excerpt.keep_joined(match.line - 1);
  }
  return excerpt.result();
}

}  // namespace metric_bisect
