#include "diagnose/metrics/decision.h"

#include <doctest/doctest.h>

namespace metric_bisect {
namespace {

using enum Conclusion;

Outcome fails(Category category) { return failure(category, {std::string(name_of(category))}, ""); }

TEST_CASE("the controls tell the machine from the program from the metrics") {
  const Outcome works;
  const Outcome untold{.status = Status::cannot_tell};
  const Outcome dies = fails(Category::gpu_fault);
  const Outcome odd = fails(Category::internal);
  const Outcome closed = fails(Category::permission);
  const Outcome no_metric = fails(Category::bad_metric);
  const std::vector<std::pair<ControlOutcomes, Conclusion>> cases{
      {{.has_program = true, .alone = fails(Category::setup)}, machine_stops_program},
      {{.has_program = true, .alone = dies, .builtin = {closed}}, program_fails_alone},
      {{.singles = {closed, works}}, search_the_metrics},
      {{.has_program = true, .builtin = {works}, .singles = {odd}}, profiling_breaks_program},
      {{.has_program = true, .singles = {dies}}, profiling_breaks_program},
      {{.has_program = true, .builtin = {closed}, .singles = {dies}}, profiling_breaks_program},
      {{.has_program = true, .builtin = {dies}, .singles = {dies}}, a_control_names_the_cause},
      {{.has_program = true, .builtin = {works}, .singles = {fails(Category::no_kernels)}},
       a_control_names_the_cause},
      {{.has_program = true, .trace = fails(Category::setup), .singles = {odd}}, trace_names_the_cause},
      {{.singles = {no_metric, no_metric}}, search_the_metrics},
      {{.singles = {untold, untold}}, search_the_metrics},
      {{.singles = {odd, closed}}, a_control_names_the_cause},
      {{.from_catalog = true, .singles = {odd, odd}}, machine_fails_all},
      {{.from_catalog = true, .singles = {no_metric, no_metric}}, machine_fails_all},
      {{.from_catalog = true, .singles = {odd, no_metric}}, cannot_tell_apart},
      {{.from_catalog = true, .singles = {untold}}, cannot_tell_apart},
      {{.singles = {odd, odd}}, cannot_tell_apart},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    CAPTURE(i);
    CHECK(decide(cases[i].first) == cases[i].second);
  }
}

}  // namespace
}  // namespace metric_bisect
