#include "model/stop.h"

namespace metric_bisect {
namespace {

const char* words_for(StopReason reason) {
  switch (reason) {
    case StopReason::interrupted:
      return "interrupted";
    case StopReason::probe_budget:
      return "--max-probes was reached";
    case StopReason::time_budget:
      return "--max-time was reached";
    case StopReason::command_could_not_tell:
      return "the command could not tell";
    case StopReason::proof_could_not_tell:
      return "probes that the proof needs could not tell";
    case StopReason::no_minimal_set:
      return "no minimal set could be proved";
    case StopReason::contradictions:
      return "the outcomes kept contradicting each other";
    case StopReason::stray_failure:
      return "a failure came once and never again";
    case StopReason::every_control_failed:
      return "every control failed ({} tried alone) and no rule names a cause, so the metrics cannot be told "
             "from the command or the machine";
    case StopReason::machine_changed:
      return "the machine or the command changed during the search";
    case StopReason::too_many_faults:
      return "each fix uncovered another fault, more often than a diagnosis follows";
    case StopReason::call_not_reached:
      return "a profiler call of the script could not be reached";
    case StopReason::call_not_repeated:
      return "a profiler call does not do by itself what it did in the script";
    case StopReason::launcher_failed:
    case StopReason::file_error:
    case StopReason::stored:
      return "{}";
  }
  broken_invariant("every reason to stop has words", __FILE__, __LINE__);
}

}  // namespace

std::string to_text(const Stop& stop) {
  return stop.saved_sentence ? stop.saved_sentence->text
                             : fmt::format(fmt::runtime(words_for(stop.reason)), stop.detail.text);
}

Stop redacted(Stop stop) {
  stop.detail = {std::string(public_form(stop.detail))};
  if (stop.saved_sentence) stop.saved_sentence = {std::string(public_form(*stop.saved_sentence))};
  return stop;
}

}  // namespace metric_bisect
