// The values that an option takes, and the one that the user is likely to have meant.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profilers/edit.h"

namespace metric_bisect {

// Those that an option's text in the profiler's --help lists. Empty if it lists none.
Strings choices_in(const Strings& description);

// true, yes, on and 1, or their opposites. Nothing for any other word.
std::optional<bool> as_boolean(std::string_view word);
// How these choices spell that. Empty if they have no such value.
std::string spelling_of_boolean(bool value, const Strings& choices);

// For an option that has a value which is not among its choices. Nothing if none of those comes close.
std::optional<Correction> with_meant_value(const Grammar& grammar, const TypedCommand& command,
                                           const TypedOption& option);

}  // namespace metric_bisect
