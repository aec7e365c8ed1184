// Undoes what terminals, schedulers and forums do to a log. Each step keeps the number of lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace metric_bisect {

// Drops colour codes and turns CRLF and CR into LF, across any split of the input.
class TerminalFilter {
 public:
  void append(std::string_view bytes, std::string& clean);

 private:
  enum class State { text, after_return, escape, sequence };
  State state_ = State::text;
};

// Removes quote marks, timestamps and rank labels from the start of each line, and makes odd spaces plain.
std::string without_line_prefixes(std::string_view text);
// The newlines at which a terminal may have cut a word: those after the longest lines.
std::vector<std::size_t> hard_wraps(std::string_view text);

}  // namespace metric_bisect
