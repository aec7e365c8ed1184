// Finds the product's own files beside the running program, in a build folder or an installed tree.
#pragma once

#include <string>
#include <string_view>

namespace metric_bisect {

// Empty if this build has no such helper.
std::string helper_path(std::string_view name);
std::string stock_rules_folder();
std::string_view product_version();

// The variable's value, or empty.
std::string environment_variable(const char* name);
// As the shell would find it. Empty if there is no such program.
std::string find_program(const std::string& name);

}  // namespace metric_bisect
