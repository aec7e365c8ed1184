#include "rules/pattern.h"

#include <cstdint>

namespace metric_bisect {

std::string to_regex(std::string_view pattern) {
  std::string regex = "(?m)";
  bool in_class = false;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char next = pattern[i];
    if (next == '\\') {
      regex += pattern.substr(i++, 2);
    } else if (next == ' ' && !in_class) {
      regex += R"((?:\s+))";
    } else {
      in_class = next == '[' || (in_class && next != ']');
      regex += next;
    }
  }
  return regex;
}

RE2::Options pattern_options() {
  constexpr std::int64_t kAutomatonBytes = std::int64_t{24} << 20;
  RE2::Options options;
  // Logs hold any bytes.
  options.set_encoding(RE2::Options::EncodingLatin1);
  options.set_log_errors(false);
  options.set_max_mem(kAutomatonBytes);
  return options;
}

std::string problem_with_pattern(std::string_view pattern) {
  const RE2 regex(to_regex(pattern), pattern_options());
  if (!regex.ok()) return "a pattern is not valid RE2 syntax: " + regex.error();
  return RE2::PartialMatch("", regex) ? "a pattern matches empty text, and so every log. Make it stricter"
                                      : "";
}

}  // namespace metric_bisect
