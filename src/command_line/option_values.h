// The values that an option takes, and the word that the user is likely to have meant.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/strings.h"

namespace metric_bisect {

// The values that an option's text in the profiler's --help lists. Empty if it lists none.
Strings choices_in(const Strings& description);

// true, yes, on and 1, or their opposites. Nothing for any other word.
std::optional<bool> as_boolean(std::string_view word);
// How these choices spell that. Empty if they have no such value.
std::string spelling_of_boolean(bool value, const Strings& choices);

// The candidate that the word is most likely a slip for. Empty if none is close.
std::string likely_meant(std::string_view word, const Strings& candidates);

struct MeantValues {
  Strings values;
  bool are_sure = true;  // each can only be a slip for the choice that was found
};

// The choice for each part of a list with commas. Nothing if a part comes close to none.
std::optional<MeantValues> meant_values(const std::string& typed, const Strings& choices);

}  // namespace metric_bisect
