#include "model/launches.h"

namespace metric_bisect {

Message describe_left_out(LeftOut reason, std::uint64_t launches) {
  static const std::map<LeftOut, Say> kinds{{LeftOut::must_overlap, Say::left_out_overlapping},
                                            {LeftOut::waiting_for_peer, Say::left_out_waiting_for_peer},
                                            {LeftOut::during_capture, Say::left_out_during_capture},
                                            {LeftOut::other_chip, Say::left_out_other_chip},
                                            {LeftOut::graph_not_replayed, Say::left_out_graph},
                                            {LeftOut::not_recorded, Say::left_out_not_recorded},
                                            {LeftOut::sampler_overflow, Say::left_out_sampler_overflow},
                                            {LeftOut::process_ended, Say::left_out_process_ended},
                                            {LeftOut::collecting_off, Say::left_out_collecting_off},
                                            {LeftOut::still_waiting, Say::left_out_still_waiting},
                                            {LeftOut::several_contexts, Say::left_out_several_contexts},
                                            {LeftOut::graph_not_split, Say::left_out_graph_not_split},
                                            {LeftOut::graph_must_overlap, Say::left_out_graph_must_overlap}};
  return say(kinds.at(reason), count_of(launches, "launch"));
}

}  // namespace metric_bisect
