// Files in gzip's format, piece by piece.
#pragma once

#include <string>

#include "base/saving.h"

namespace metric_bisect {

// Gives what `produce` gives, compressed. It favours speed over size.
Producer gzipped(Producer produce);

// The first bytes of what the file holds, unpacked if it is in gzip's format. Empty if it cannot be read.
std::string start_of_unpacked(const std::string& path, std::size_t bytes);

}  // namespace metric_bisect
