// Takes metric names out of the scripts, programs and configuration files in which people keep them.
#pragma once

#include "base/strings.h"

namespace metric_bisect {

struct FoundNames {
  Strings names;    // in order, and as CUPTI and ncu spell them
  Strings ignored;  // the words of the syntax round them, each once
};

// Whether the text is more than a list: a shell variable, Python, JSON, YAML, a section file of ncu, or an
// event list of PAPI, LIKWID or Kineto.
bool has_syntax(std::string_view text);
FoundNames names_within_syntax(std::string_view text);

}  // namespace metric_bisect
