// The words for remedies, and for what only an administrator can do.
#pragma once

#include "report/wording.h"

namespace metric_bisect {

// "Use `-k before`. Leave out nvlrx__bytes.sum."
std::string describe_changes(const Remedy& remedy);
// Whether it was tested, and what it loses.
std::string describe_result(const Remedy& remedy);
// How a remedy failed.
std::string describe_failure(const Remedy& remedy);
// What it does not collect, a sentence for each kind.
Strings describe(const Losses& losses);

// Whether its commands are short enough to be printed and pasted. If not, the saved plan serves.
bool fits_on_screen(const Remedy& remedy);
// The best remedy, the other ones that work, and those that failed.
std::vector<Passage> remedy_passages(const Report& report, const std::string& path);

// A message for the user to send. Empty if the finding needs no administrator.
std::string request_to_administrator(const Report& report, const Finding& finding);

}  // namespace metric_bisect
