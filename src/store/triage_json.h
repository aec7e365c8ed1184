// The JSON documents of explain and doctor.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/triage.h"

namespace metric_bisect {

std::string inbox_to_json(const Inbox& inbox);
// `lists_nodes` is for the answers that a launcher gathered. Without it, there is one answer.
std::string checkups_to_json(const std::vector<Checkup>& answers, bool lists_nodes);
// The text may have several documents, one after the other. Throws a UserError if any is damaged.
std::vector<Checkup> parse_checkups(std::string_view text, const std::string& path);

}  // namespace metric_bisect
