// The shim is this program under a profiler's name, first on a script's PATH. It runs the real profiler, and
// records the call in its folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/strings.h"
#include "process/scratch.h"

namespace metric_bisect {

// Returns the change of the environment that puts the shim in a command's way. The timeout is that of each
// call.
Strings install_shim(const ScratchFolder& folder, const Strings& command, std::optional<double> timeout);

// The text as it would be with no shim in that folder: each link's path becomes that of the real program, and
// the links' entry in a PATH goes.
std::string without_shim(const std::filesystem::path& folder, std::string text);
// Empty if there is no shim of that name.
std::filesystem::path program_behind_shim(const std::filesystem::path& folder, const std::string& name);

// If this process was started as the shim, this does its work and does not return.
void act_as_shim_if_linked(const Strings& words);

}  // namespace metric_bisect
