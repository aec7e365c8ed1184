// Runs the user's own command, and corrects it for as long as a correction gets it further.
#pragma once

#include "diagnose/survey.h"
#include "diagnose/workbench.h"

namespace metric_bisect {

struct Mending {
  Survey survey;
  std::optional<Attempt> latest;  // the command as far as it has been corrected
  std::vector<Finding> findings;  // in the order that they were met
  Messages notes;
};

// Fills `mending` as it goes, so that it holds what was proved if this throws Stopped.
void mend_command(const Inquiry& inquiry, const ExternalProfiler& profiler, Workbench& bench,
                  Mending& mending);

// For a program that does not end: the recipe, ending the program after a few launches.
Recipe cut_short(Recipe recipe, const Survey& survey);

}  // namespace metric_bisect
