// Puts the conclusion from the controls into findings.
#pragma once

#include "diagnose/metrics/controls.h"

namespace metric_bisect {

// Nothing where the controls leave the metrics to be searched. It runs more probes for a program that breaks.
std::optional<Answer> answer_from_controls(const Inquiry& inquiry, const Controls& controls);

}  // namespace metric_bisect
