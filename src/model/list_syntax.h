// Takes metric names out of the scripts, programs and configuration files in which people keep them.
#pragma once

#include "model/metric_list.h"

namespace metric_bisect {

// A metric is a word that has a metric's form, outside comments, and every other word is ignored. The names
// come as CUPTI and ncu spell them, also from the spellings of PAPI and Kineto.
FoundNames names_within_syntax(std::string_view text, bool is_named_as_csv = false);

// The names in a file, whether it is a plain list or not.
FoundNames read_any_list(std::string_view text, bool is_named_as_csv);

}  // namespace metric_bisect
