#pragma once

#include "store/json.h"

namespace metric_bisect {

Json to_json(const std::vector<Remedy>& remedies);
std::vector<Remedy> remedies_from(const Json& array);

}  // namespace metric_bisect
