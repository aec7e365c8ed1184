// explain's answer as a sheet for the support team, and as a reply to the customer.
#pragma once

#include <string>

#include "model/triage.h"

namespace metric_bisect {

// CSV, with a row for each log, node and skipped file.
std::string to_sheet(const Inbox& inbox);
// Markdown, with a section for each cause.
std::string to_reply(const Inbox& inbox);

}  // namespace metric_bisect
