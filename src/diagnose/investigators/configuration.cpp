// CUPTI's configuration stage needs no run of the program, so it is searched before any.
#include "diagnose/case.h"

namespace metric_bisect {

Lead investigate_configuration(Case& state, const Attempt& attempt) {
  if (attempt.outcome || !state.is_first("configuration")) return {};
  state.configured = settle_configuration(state.inquiry, state.request);
  if (state.configured && state.configured->stop)
    state.casebook.add(findings_so_far(state.inquiry, *state.configured));
  return {};
}

}  // namespace metric_bisect
