// A script may save `command -v ncu` or its PATH in a file, and the shim does not outlast the diagnosis.
#pragma once

#include <filesystem>

#include "base/strings.h"

namespace metric_bisect {

// Puts the real paths in place of the shim's, in the text files and links that were written since `start`
// under these folders. Returns those that had one.
Strings restore_saved_paths(const std::filesystem::path& shim, const Strings& folders,
                            std::filesystem::file_time_type start);

}  // namespace metric_bisect
