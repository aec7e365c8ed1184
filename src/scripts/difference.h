#pragma once

#include "base/strings.h"

namespace metric_bisect {

// Says which words of the one command have to change to give the other.
Strings words_to_change(const Strings& typed, const Strings& mended);

}  // namespace metric_bisect
