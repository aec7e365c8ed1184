// All the translation that opens what older releases have stored.
#pragma once

#include <map>
#include <string>

#include "model/report.h"

namespace metric_bisect {

// With what this release would have stored in fields of its own, where an older one had it in its sentences.
Report upgraded(Report report);

// An older journal has fingerprints in its program's text. They are taken out if those files are still the
// same.
std::string without_matching_fingerprints(std::string program,
                                          const std::map<std::string, std::string>& files);

}  // namespace metric_bisect
