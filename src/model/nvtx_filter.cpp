#include "model/nvtx_filter.h"

#include <algorithm>
#include <string_view>

namespace metric_bisect {
namespace {

constexpr std::string_view kRangePatternPrefix = "regex:";
constexpr std::string_view kSpecialCharacters = "@,[]/*+\\";

std::size_t find_unescaped(std::string_view text, std::string_view wanted) {
  for (std::size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (wanted.find(text[at]) != std::string_view::npos) return at;
  }
  return std::string_view::npos;
}

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    plain += text[at];
  }
  return plain;
}

std::string escaped(std::string_view name) {
  std::string text;
  for (const char character : name) {
    if (kSpecialCharacters.find(character) != std::string_view::npos) text += '\\';
    text += character;
  }
  return text;
}

NamePattern matcher_for(const std::string& text, bool is_pattern) {
  return NamePattern(is_pattern ? text : literal_pattern(unescaped(text)));
}

std::vector<std::string> names_in(const std::vector<NvtxRange>& ranges, const NamePattern& domain) {
  std::vector<std::string> names;
  for (const NvtxRange& range : ranges) {
    if (domain.matches_whole(range.domain)) names.push_back(range.name);
  }
  return names;
}

}  // namespace

std::string describe(const OpenRanges& ranges) {
  std::string text;
  for (const auto* list : {&ranges.started, &ranges.pushed}) {
    for (const NvtxRange& range : *list) {
      if (!text.empty()) text += '/';
      text += range.domain.empty() ? range.name : range.domain + '@' + range.name;
    }
  }
  return text;
}

std::string nvtx_expression(const NvtxRange& range, bool is_pushed) {
  const std::string domain = range.domain.empty() ? "" : escaped(range.domain) + '@';
  return domain + escaped(range.name) + (is_pushed ? "/" : "");
}

NvtxFilter::NvtxFilter(const std::string& expression) {
  std::string_view rest = expression;
  const bool is_pattern = rest.starts_with(kRangePatternPrefix);
  if (is_pattern) rest.remove_prefix(kRangePatternPrefix.size());

  const std::size_t at_sign = find_unescaped(rest, "@");
  const bool has_domain = at_sign != std::string_view::npos;
  domain_ = matcher_for(has_domain ? std::string(rest.substr(0, at_sign)) : "", is_pattern);
  if (has_domain) rest.remove_prefix(at_sign + 1);

  // In a pattern, brackets are the pattern's own.
  from_bottom_ = !is_pattern && rest.starts_with('[');
  if (from_bottom_) rest.remove_prefix(1);
  to_top_ = !is_pattern && !rest.empty() && find_unescaped(rest, "]") == rest.size() - 1;
  if (to_top_) rest.remove_suffix(1);

  names_a_stack_ = from_bottom_ || to_top_ || find_unescaped(rest, "/") != std::string_view::npos;
  while (!rest.empty()) {
    const std::size_t end = std::min(find_unescaped(rest, names_a_stack_ ? "/" : ","), rest.size());
    if (end > 0) add_step(std::string(rest.substr(0, end)), is_pattern);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
}

void NvtxFilter::add_step(const std::string& text, bool is_pattern) {
  if (names_a_stack_ && (text == "*" || text == "+")) {
    steps_.push_back({.may_be_empty = text == "*"});
  } else {
    steps_.push_back({.name = matcher_for(text, is_pattern)});
  }
}

bool NvtxFilter::is_valid() const {
  const auto compiles = [](const Step& step) { return !step.name || step.name->is_valid(); };
  return !steps_.empty() && domain_.is_valid() && std::all_of(steps_.begin(), steps_.end(), compiles);
}

bool NvtxFilter::matches(const OpenRanges& ranges) const {
  const std::vector<std::string> stack = names_in(ranges.pushed, domain_);
  if (names_a_stack_) return matches_stack(stack);

  // ncu takes a name with no slash for a start/end range only, which is the commonest mistake made with it.
  std::vector<std::string> open = names_in(ranges.started, domain_);
  open.insert(open.end(), stack.begin(), stack.end());
  return std::all_of(steps_.begin(), steps_.end(), [&](const Step& step) {
    return std::any_of(open.begin(), open.end(),
                       [&](const std::string& name) { return step.name->matches_whole(name); });
  });
}

bool NvtxFilter::matches_stack(const std::vector<std::string>& stack) const {
  // reached[depth] says whether the steps so far can end with that many ranges below them.
  std::vector<bool> reached(stack.size() + 1, !from_bottom_);
  reached[0] = true;
  for (const Step& step : steps_) {
    std::vector<bool> next(reached.size());
    for (std::size_t depth = 0; depth < reached.size(); ++depth) {
      if (!reached[depth]) continue;
      if (!step.name) {
        std::fill(next.begin() + static_cast<std::ptrdiff_t>(depth) + (step.may_be_empty ? 0 : 1), next.end(),
                  true);
      } else if (depth < stack.size() && step.name->matches_whole(stack[depth])) {
        next[depth + 1] = true;
      }
    }
    reached = std::move(next);
  }
  if (to_top_) return reached.back();
  return std::find(reached.begin(), reached.end(), true) != reached.end();
}

}  // namespace metric_bisect
