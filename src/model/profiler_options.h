// How a list of names is spelt on a profiler's command line. Besides metrics, a list may hold ncu's
// `section:NAME` and `set:NAME`, and nvprof's `event:NAME`, `analysis:NAME` and `trace:NAME`.
#pragma once

#include <string_view>

#include "base/strings.h"

namespace metric_bisect {

// Throws a UserError for a name that a profiler could take for an option, a file or a second argument.
void require_single_words(const Strings& metrics);

Strings ncu_options(const Strings& metrics);
Strings nvprof_options(const Strings& metrics);

// The names of a kind such as "event:", without it.
Strings names_of_kind(const Strings& metrics, std::string_view kind);
// The names of no kind.
Strings plain_names(const Strings& metrics);

}  // namespace metric_bisect
