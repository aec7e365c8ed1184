#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace metric_bisect {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
bool contains(std::string_view text, std::string_view part);
bool contains(const Strings& items, std::string_view item);
std::string replace_all(std::string text, std::string_view from, std::string_view to);

// Splits at any of `separators`, trims each piece and drops the empty ones.
Strings split(std::string_view text, std::string_view separators);
std::vector<std::string_view> split_views(std::string_view text, std::string_view separators);
// Texts that each end in a zero byte, as in /proc/PID/cmdline. They are kept as they are.
Strings split_at_zeros(std::string_view text);
std::string join(const Strings& items, std::string_view separator);
void append(Strings& items, const Strings& more);

// "a, b and 3 more"
std::string abbreviate(const Strings& items, std::size_t shown);
// "3,650"
std::string with_commas(std::size_t number);
// "1 metric", "3,650 metrics", "2 passes"
std::string count_of(std::size_t number, std::string_view noun);
// "0.4 s", "12 s", "3 min", "2.5 h"
std::string duration_of(double seconds);
std::optional<std::int64_t> parse_integer(std::string_view text);

// One word for /bin/sh, quoted only where it has to be.
std::string shell_quote(std::string_view word);
std::string shell_join(const Strings& words);

// Untrusted text made safe for a terminal: control characters other than newline become spaces, and
// invalid UTF-8 becomes '?'.
std::string printable(std::string_view text);
// At most `bytes` of the text, with "..." where it was cut.
std::string clip(std::string_view text, std::size_t bytes);

std::size_t edit_distance(std::string_view a, std::string_view b);
// The candidate with the smallest edit distance, ignoring case. Empty only if there are no candidates.
std::string nearest(std::string_view word, const Strings& candidates);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view hex);
// Tells contents apart. It is no defence against forgery.
std::string fingerprint(std::string_view bytes);
// Stored journals hold its values, so they must not change.
inline std::string fingerprint_of(const Strings& lines) { return fingerprint(join(lines, "\n")); }

}  // namespace metric_bisect
