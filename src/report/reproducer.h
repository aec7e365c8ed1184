#pragma once

#include <optional>
#include <string>

#include "model/report.h"

namespace metric_bisect {

struct Reproducer {
  std::string language;  // cpp or sh
  std::string text;
};

// The shortest way to see the report's first minimal set fail. Nothing if it has none.
std::optional<Reproducer> reproducer_of(const Report& report);

}  // namespace metric_bisect
