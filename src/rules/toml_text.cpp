#include "rules/toml_text.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/strings.h"

namespace metric_bisect {
namespace {

// toml++ bounds nested values but not dotted keys, and recurses over both.
void refuse_deep_keys(std::string_view text, const std::string& path) {
  static const RE2 deep_key(
      fmt::format(
          R"re((?m)^[ \t\[]*((?:(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*\.[ \t]*){{{0}}})|[{{,][ \t]*((?:[\w"'-]+[ \t]*\.[ \t]*){{{0}}}))re",
          limits::kNesting),
      RE2::Latin1);
  re2::StringPiece found;
  if (!deep_key.Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, &found, 1)) return;
  const std::string_view before = text.substr(0, static_cast<std::size_t>(found.data() - text.data()));
  throw UserError(fmt::format("{}:{}: this key nests deeper than the limit of {}. Is this the right file?",
                              path, std::count(before.begin(), before.end(), '\n') + 1, limits::kNesting));
}

}  // namespace

toml::table parse_toml(std::string_view text, const std::string& path) {
  refuse_deep_keys(text, path);
  try {
    return toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    throw UserError(fmt::format("{}:{}: {}. Mend the TOML on that line.", path, error.source().begin.line,
                                printable(error.description())));
  }
}

}  // namespace metric_bisect
