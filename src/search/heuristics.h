// The guesses that choose the next probe. Each can be switched off, which costs probes and changes no claim.
// docs/benchmarks.md has what each one saves.
#pragma once

#include <set>

#include "base/enum_names.h"

namespace metric_bisect {

enum class Heuristic {
  representatives,
  second_representative,
  partner_at_head,
  shared_words,
  batch_doubling,
  halving,
  bare_halving,
  lookalike_vote,
  neighbour_gallop,
  packing_gallop,
  bounded_refusals,
};

constexpr auto kHeuristicNames = enum_names<Heuristic>({
    {Heuristic::representatives, "one representative for each unit first"},
    {Heuristic::second_representative, "try a second representative alone"},
    {Heuristic::partner_at_head, "look for a partner at the head of the list"},
    {Heuristic::shared_words, "suspect names that share words with culprits"},
    {Heuristic::batch_doubling, "double a batch of suspects after each success"},
    {Heuristic::halving, "halve for one offender, in place of narrowing"},
    {Heuristic::bare_halving, "end that halving with the offender alone"},
    {Heuristic::lookalike_vote, "move names that look like those refused"},
    {Heuristic::neighbour_gallop, "gallop along a run of refused neighbours"},
    {Heuristic::packing_gallop, "add growing blocks while packing"},
    {Heuristic::bounded_refusals, "close a group after a few refusals, where slots are few"},
});

struct Heuristics {
  std::set<Heuristic> switched_off;

  bool uses(Heuristic heuristic) const { return !switched_off.contains(heuristic); }
};

}  // namespace metric_bisect
