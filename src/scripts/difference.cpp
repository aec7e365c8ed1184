#include "scripts/difference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

namespace metric_bisect {
namespace {

// For each place in the two lists, how many words the longest common subsequence of what follows has.
std::vector<std::vector<std::size_t>> common_lengths(const Strings& a, const Strings& b) {
  std::vector<std::vector<std::size_t>> lengths(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = a.size(); i-- > 0;) {
    for (std::size_t j = b.size(); j-- > 0;)
      lengths[i][j] =
          a[i] == b[j] ? lengths[i + 1][j + 1] + 1 : std::max(lengths[i + 1][j], lengths[i][j + 1]);
  }
  return lengths;
}

}  // namespace

Strings words_to_change(const Strings& typed, const Strings& mended) {
  const auto lengths = common_lengths(typed, mended);
  Strings steps;
  for (std::size_t i = 0, j = 0; i < typed.size() || j < mended.size(); ++i, ++j) {
    Strings old_words;
    Strings new_words;
    const std::string before = i > 0 ? typed[i - 1] : "";
    while ((i < typed.size() || j < mended.size()) &&
           (i == typed.size() || j == mended.size() || typed[i] != mended[j])) {
      if (j == mended.size() || (i < typed.size() && lengths[i + 1][j] >= lengths[i][j + 1])) {
        old_words.push_back(typed[i++]);
      } else {
        new_words.push_back(mended[j++]);
      }
    }
    // A value means little without its option.
    const std::string option =
        before.starts_with('-') && !old_words.empty() && !old_words[0].starts_with('-') ? before + " " : "";
    if (!old_words.empty() && (!new_words.empty() || !option.empty())) {
      steps.push_back(fmt::format("change `{}` to `{}`", option + shell_join(old_words),
                                  trim(option + shell_join(new_words))));
    } else if (!old_words.empty()) {
      steps.push_back(fmt::format("take out `{}`", shell_join(old_words)));
    } else if (!new_words.empty()) {
      steps.push_back(fmt::format("add `{}` {}", shell_join(new_words),
                                  before.empty() ? "in front" : "after `" + before + "`"));
    }
  }
  return steps;
}

}  // namespace metric_bisect
