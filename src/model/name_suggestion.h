// Guesses which metric a name that the chip lacks was meant to be. It says nothing rather than offer a metric
// that measures something else.
#pragma once

#include "model/catalog.h"

namespace metric_bisect {

// Empty if no name of the catalogue is likely to mean the same.
std::string likely_same_metric(const Catalog& catalog, std::string_view name);

}  // namespace metric_bisect
