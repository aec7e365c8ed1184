// A made-up program, a command that profiles it, and the faults that were planted in them. This is the truth
// that a diagnosis is judged by, so it uses none of the product's code.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace mending {

using Words = std::vector<std::string>;

struct Launch {
  int id = 0;  // in the whole program, from 1
  std::string function;
  int blocks = 1;
  std::string range;  // the NVTX range that is pushed, if any
  bool is_after_start = false;
  bool is_in_graph = false;  // one with a condition, whose kernels ncu passes over

  std::string whole_name() const;
};

struct Process {
  std::vector<Launch> launches;
  bool is_child = false;
};

struct Filters {
  std::string kernel;  // as -k takes it
  bool sees_whole_names = false;
  std::string skipped_kernel;  // a pattern, which only our own collector has
  Words ranges;                // as --nvtx-include takes them
  bool waits_for_start = false;
  int skip = 0;
  std::optional<int> count;
  bool counts_each_shape = false;
};

// The launches of one process that the filters choose.
std::vector<Launch> chosen_of(const std::vector<Launch>& launches, const Filters& filters);

// The metrics that the GPU lists. Those of the unit nvlrx cannot be collected.
const Words& all_metrics();
// No two launches and no two metrics have the same value.
long value_of(int launch, const std::string& metric);

struct World {
  std::vector<Process> processes;
  bool has_ranks = false;  // each process is a rank, with an ncu of its own

  Filters meant;
  Words metrics;  // as they were typed
  Words command;

  Words faults;                       // the names of their kinds
  std::set<std::string> wrong_words;  // an option that may be blamed has one of these
  std::set<std::string> bad_metrics;
  std::map<std::string, std::string> misspelt_metrics;  // with what was meant
  std::set<std::string> conflict;
  std::string unreplayable;       // breaks if it is replayed
  std::string overlapping;        // breaks the program if it is profiled at all
  std::string timed;              // the program gives up once ncu has profiled kDeadline launches of it
  bool changes_a_filter = false;  // the fix cannot be sure of what was meant, so it has to state a loss
  bool has_no_meaning = false;    // nothing says which launches were meant
  int slips = 0;                  // the faults that are only in how the command was typed

  static constexpr int kDeadline = 6;

  // The launches that the user meant.
  std::vector<Launch> asked() const;
};

World make_world(unsigned seed);

}  // namespace mending
