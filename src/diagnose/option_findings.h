// What the two investigators of options share.
#pragma once

#include "diagnose/case.h"

namespace metric_bisect {

// That the attempt fails because of these options. `cause` is why, where that is known.
Finding finding_for_options(const Case& state, const Attempt& failed, const Strings& options,
                            const Messages& cause);

// The edit with the correction, which proves that finding if it gets further.
Edit with_correction(Case& state, Edit edit, const Correction& correction, Finding finding);

}  // namespace metric_bisect
