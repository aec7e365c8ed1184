#pragma once

#include <optional>
#include <string>

#include "model/report.h"

namespace metric_bisect {

struct Reproducer {
  std::string language;  // cpp or sh
  std::string text;
};

// The name under which a reader has the report that is saved at `path`. Their copy is not in the writer's
// folder.
std::string name_for_reader(const std::string& path);
// The shortest way to see this finding, if there is one. `file` is the name of the report.
std::optional<Reproducer> reproducer_of(const Finding& finding, const Report& report,
                                        const std::string& file);

}  // namespace metric_bisect
