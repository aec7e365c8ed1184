// What must be the same for a journal's results to count for another run.
#pragma once

#include "model/target.h"
#include "store/journal.h"

namespace metric_bisect {

Journal::Identity identity_of(const Target& target);

// A fingerprint of each program and script that the target's commands name, wherever in them it stands.
Journal::Identity code_files_of(const Target& target);

}  // namespace metric_bisect
