// Saves data that took a run to get, where it cannot go to the place that was meant for it.
#pragma once

#include <functional>
#include <string>

#include "base/files.h"

namespace metric_bisect {

using Producer = std::function<void(const ByteSink&)>;

// Whether its owner has made it read-only, or this user may not write to it.
bool is_write_protected(const std::string& path);

// Under a fresh name like `path`: in its folder, or else in the current or the temporary one. Returns that
// name, or nothing if no folder can take it. With `is_private`, only its owner can read it.
std::string save_anywhere(const std::string& path, const Producer& produce, bool is_private = false);

// As replace_file. If that fails, it saves the content elsewhere, and its error says where.
void replace_or_rescue(const std::string& path, const Producer& produce, const std::string& rescue_name);

}  // namespace metric_bisect
