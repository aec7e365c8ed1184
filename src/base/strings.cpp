#include "base/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/crc.hpp>
#include <boost/locale/utf.hpp>
#include <cctype>
#include <charconv>
#include <limits>
#include <numeric>

namespace metric_bisect {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return result;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool contains(const Strings& items, std::string_view item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  auto found = text.find(from);
  if (found == std::string::npos) return text;
  std::string result;
  std::size_t copied = 0;
  for (; found != std::string::npos; found = text.find(from, copied)) {
    result.append(text, copied, found - copied).append(to);
    copied = found + from.size();
  }
  return result.append(text, copied);
}

std::vector<std::string_view> split_views(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const auto end = std::min(text.find_first_of(separators), text.size());
    if (const auto piece = trim(text.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

Strings split(std::string_view text, std::string_view separators) {
  const std::vector<std::string_view> pieces = split_views(text, separators);
  return {pieces.begin(), pieces.end()};
}

Strings split_at_zeros(std::string_view text) {
  Strings texts;
  while (!text.empty()) {
    texts.emplace_back(text.substr(0, text.find('\0')));
    text.remove_prefix(std::min(texts.back().size() + 1, text.size()));
  }
  return texts;
}

std::string join(const Strings& items, std::string_view separator) {
  std::size_t size = 0;
  for (const auto& item : items) size += item.size() + separator.size();
  std::string result;
  result.reserve(size);
  for (const auto& item : items) {
    if (&item != items.data()) result += separator;
    result += item;
  }
  return result;
}

void append(Strings& items, const Strings& more) { items.insert(items.end(), more.begin(), more.end()); }

std::string abbreviate(const Strings& items, std::size_t shown) {
  if (items.size() <= shown) return join(items, ", ");
  const Strings first(items.begin(), items.begin() + static_cast<std::ptrdiff_t>(shown));
  return fmt::format("{} and {} more", join(first, ", "), with_commas(items.size() - shown));
}

std::string with_commas(std::size_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string count_of(std::size_t number, std::string_view noun) {
  const char* plural = noun.ends_with('s') || noun.ends_with('h') ? "es" : "s";
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : plural);
}

std::string duration_of(double seconds) {
  if (seconds < 120) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec != std::errc{} || parsed.ptr != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string shell_quote(std::string_view word) {
  const bool plain = !word.empty() && std::all_of(word.begin(), word.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+./:,@%=").find(static_cast<char>(c)) != std::string_view::npos;
  });
  if (plain) return std::string(word);
  // A terminal shows neither a control character nor a stray byte, so printf has to make those.
  const bool is_shown = printable(word) == word;
  std::string quoted = "'";
  for (const char character : word) {
    const auto byte = static_cast<unsigned char>(character);
    if (!is_shown && character != '\n' && (byte < ' ' || byte > '~')) {
      quoted += fmt::format(R"sh('"$(printf '\{:03o}')"')sh", byte);
    } else {
      quoted += character == '\'' ? "'\\''" : std::string{character};
    }
  }
  return quoted + "'";
}

std::string shell_join(const Strings& words) {
  Strings quoted;
  for (const auto& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

std::string printable(std::string_view text) {
  namespace utf = boost::locale::utf;
  std::string result;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    const char* start = at;
    const utf::code_point point = utf::utf_traits<char>::decode(at, end);
    if (point == utf::illegal || point == utf::incomplete) {
      result += '?';
      at = start + 1;
    } else if ((point < 0x20 && point != '\n') || (point >= 0x7f && point < 0xa0)) {
      result += ' ';
    } else {
      result.append(start, at);
    }
  }
  return result;
}

std::string clip(std::string_view text, std::size_t bytes) {
  return text.size() <= bytes ? std::string(text) : std::string(text.substr(0, bytes)).append("...");
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t substituted = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({substituted, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

std::string nearest(std::string_view word, const Strings& candidates) {
  const std::string wanted = lower(word);
  std::string best;
  std::size_t best_distance = std::numeric_limits<std::size_t>::max();
  for (const auto& candidate : candidates) {
    const auto length_gap =
        std::max(wanted.size(), candidate.size()) - std::min(wanted.size(), candidate.size());
    if (length_gap >= best_distance) continue;
    if (const auto distance = edit_distance(wanted, lower(candidate)); distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best;
}

std::string to_hex(std::string_view bytes) { return boost::algorithm::hex_lower(std::string(bytes)); }

std::optional<std::string> from_hex(std::string_view hex) {
  try {
    return boost::algorithm::unhex(std::string(hex));
  } catch (const boost::algorithm::hex_decode_error&) {
    return std::nullopt;
  }
}

std::string fingerprint(std::string_view bytes) {
  constexpr std::uint64_t kAllOnes = ~std::uint64_t{0};
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, kAllOnes, kAllOnes, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return fmt::format("{:016x}", crc.checksum());
}

}  // namespace metric_bisect
