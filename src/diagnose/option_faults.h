// Bisects the options of the user's command, and corrects those at fault.
#pragma once

#include "diagnose/survey.h"
#include "diagnose/workbench.h"

namespace metric_bisect {

struct CorrectedOptions {
  Finding finding;
  // The command with these options put right. It may still fail for another reason.
  std::optional<Attempt> attempt;
};

// Nothing if the command fails in the same way without its options. No correction leads back to one of the
// `earlier` commands.
std::optional<CorrectedOptions> correct_options(const Inquiry& inquiry, const Survey& survey,
                                                const Attempt& failed, const std::vector<Strings>& earlier,
                                                Workbench& bench);

// Whether the outcome is that failure again. A run that profiles nothing has several messages for it.
bool shows_again(const Outcome& outcome, const Outcome& failure);

}  // namespace metric_bisect
