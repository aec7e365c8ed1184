#include "rules/log_text.h"

#include <re2/re2.h>

#include <algorithm>
#include <cstring>

#include "base/strings.h"
#include "model/metric_list.h"

namespace metric_bisect {
namespace {

constexpr char kEscape = '\x1b';
constexpr std::size_t kNarrowestTerminal = 30;

}  // namespace

void TerminalFilter::append(std::string_view bytes, std::string& clean) {
  const auto next = [&](char wanted, std::size_t from) {
    return std::min(bytes.find(wanted, from), bytes.size());
  };
  std::size_t escape = next(kEscape, 0);
  std::size_t carriage_return = next('\r', 0);
  for (std::size_t at = 0; at < bytes.size();) {
    const char byte = bytes[at];
    if (state_ == State::after_return) {
      if (byte == '\n' || byte == '\r') ++at;
      if (byte != '\r') state_ = State::text;
    } else if (state_ != State::text) {
      const bool goes_on = state_ == State::escape ? byte == '[' || byte == '(' : byte >= ' ' && byte < '@';
      state_ = goes_on ? State::sequence : State::text;
      if (byte != '\n') ++at;
    } else {
      if (escape < at) escape = next(kEscape, at);
      if (carriage_return < at) carriage_return = next('\r', at);
      const std::size_t stop = std::min(escape, carriage_return);
      clean.append(bytes.substr(at, stop - at));
      if (stop == bytes.size()) return;
      if (stop == carriage_return) clean += '\n';
      state_ = stop == escape ? State::escape : State::after_return;
      at = stop + 1;
    }
  }
}

std::string without_line_prefixes(std::string_view text) {
  static const RE2 prefixes(
      R"((?m)^(?:[ \t]*(?:>|&gt;|\|[ \t]|\d+:[ \t]|[\w-]+[ \t]+\|[ \t])"
      R"(|\[(?:rank|default)?[\d ,.:/TZ+-]+\](?:<std(?:out|err)>)?:?|\([\w .:=-]+ pid=\d+[^)\n]*\)|\[pod/[^\]\n]+\]|std(?:out|err) [FP] )"
      R"(|\d{4}-\d\d-\d\d[T ]|\d\d:\d\d:\d\d[\d.,+:Z-]*[ \t]))+[ \t]?)",
      RE2::Latin1);
  // Colour codes that lost their escape on the way through a browser.
  static const RE2 pasted_colours(R"((?:\^\[|\\033|\\x1b|\\u001b|\xe2\x90\x9b|\xef\xbf\xbd)\[[\d;]*m)",
                                  RE2::Latin1);
  std::string clean = without_invisibles(text);
  RE2::GlobalReplace(&clean, pasted_colours, "");
  RE2::GlobalReplace(&clean, prefixes, "");
  return clean;
}

std::vector<std::size_t> hard_wraps(std::string_view text) {
  std::vector<std::pair<std::size_t, std::size_t>> lines;  // the length, and where it ends
  std::size_t longest = 0;
  for (std::size_t begin = 0, end = 0; (end = text.find('\n', begin)) != std::string_view::npos;
       begin = end + 1) {
    lines.emplace_back(end - begin, end);
    longest = std::max(longest, end - begin);
  }
  std::vector<std::size_t> wraps;
  for (const auto& [length, end] : lines) {
    if (length == longest && length >= kNarrowestTerminal && end + 1 < text.size()) wraps.push_back(end);
  }
  return wraps;
}

}  // namespace metric_bisect
