#pragma once

#include <toml++/toml.h>

#include <string>
#include <string_view>

namespace metric_bisect {

// Throws a UserError with the line, for text that is not TOML or that nests too deep.
toml::table parse_toml(std::string_view text, const std::string& path);

}  // namespace metric_bisect
