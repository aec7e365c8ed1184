// The parts of a name such as PCI.TriageCompute.pcie__read_bytes.sum. A name with no "__" is opaque: it has
// no unit or family, and is its own base.
#pragma once

#include <string_view>

#include "base/strings.h"

namespace metric_bisect {

// "pcie"
std::string_view unit_of(std::string_view name);
// "PCI.TriageCompute.pcie"
std::string_view family_of(std::string_view name);
// "PCI.TriageCompute.pcie__read_bytes"
std::string_view base_of(std::string_view name);

// A name that ncu has and CUPTI lacks: one that ncu works out itself, such as launch__grid_size, or one of
// its sections and groups.
bool is_only_ncus(std::string_view name);
// The metrics in a formula such as "a__x.sum + 2 * a__y.sum".
Strings names_in_formula(std::string_view formula);

// The units of these names, the most common first.
Strings units_by_size(const Strings& names);

// Whether real devices often lack the metric's unit, although their chip lists it.
bool is_often_hidden(std::string_view name);

}  // namespace metric_bisect
