// A profiler with planted faults that runs in this process, for tests and benchmarks of the whole diagnosis.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "diagnose/diagnose.h"

namespace metric_bisect::planted {

// Takes sorted names.
using Condition = std::function<bool(const Strings&)>;
using Behaviour = std::function<Outcome(const Strings&)>;

struct Fault {
  Condition shows;
  std::string code;
};

Condition all_of(Strings names);
// Holds when the set has a name that starts with each prefix.
Condition one_of_each(Strings prefixes);
Condition more_than(std::size_t count);
// Each name takes from 1 to `most_taken` of the 4 slots in one of the blocks. It holds when a block
// overflows.
Condition overflows_slots(const Strings& names, std::size_t blocks, std::size_t most_taken,
                          std::mt19937& random);
// The first fault that shows gives the signature.
Behaviour first_of(std::vector<Fault> faults);

// Sorted, with nothing in them to go by.
Strings opaque_names(std::size_t count, std::mt19937& random);
// "a__m0", "a__m1", ... for each unit, sorted.
Strings unit_names(const Strings& units, std::size_t each);
Strings draw(Strings names, std::size_t count, std::mt19937& random);

// As for --run, with these names in this order.
Job job_for(const Strings& names);
Report diagnose(const Job& job, const Behaviour& behaviour);
const RuleBase& stock_rules();

struct NoiseTally {
  unsigned right = 0;
  unsigned inconclusive = 0;
  unsigned wrong = 0;
  unsigned over_600_probes = 0;
};

// Diagnoses 60 names that hold a bad one and a pair, where any run fails `percent` times in 100 just as they
// do.
NoiseTally diagnose_with_noise(unsigned seeds, unsigned percent, int repeat);

}  // namespace metric_bisect::planted
