#include "diagnose/metrics/decision.h"

#include <algorithm>
#include <array>

namespace metric_bisect {
namespace {

enum class Alone { works, blames_machine, fails };
// How the first single metric ended on the program.
enum class Program { other, died, failed_unexplained };
enum class Builtin { not_run, works, fails_alike, fails_otherwise };
enum class Singles { one_works, none_told, all_blame_metrics, one_names_a_cause, unexplained };

// In a row of the table, a column that is left out matches anything.
struct Facts {
  std::optional<Alone> alone;
  std::optional<Singles> singles;
  std::optional<Program> program;
  std::optional<Builtin> builtin;
  std::optional<bool> trace_blames_setup;
  std::optional<bool> from_catalog;
  std::optional<bool> singles_alike;
};

struct TableRow {
  Facts when;
  Conclusion conclusion;
};

using enum Conclusion;

// The first row that matches decides.
constexpr auto kTable = std::to_array<TableRow>({
    // A program that cannot start, or finds no driver or device, is not at fault itself.
    {{.alone = Alone::blames_machine}, machine_stops_program},
    {{.alone = Alone::fails}, program_fails_alone},
    {{.singles = Singles::one_works}, search_the_metrics},
    {{.program = Program::failed_unexplained, .builtin = Builtin::works}, profiling_breaks_program},
    {{.program = Program::died, .builtin = Builtin::works}, profiling_breaks_program},
    // With no word from the built-in kernel, only the program's own death shows that it is the one to break.
    {{.program = Program::died, .builtin = Builtin::not_run}, profiling_breaks_program},
    {{.program = Program::died, .builtin = Builtin::fails_otherwise}, profiling_breaks_program},
    // With no driver, nvprof says so only when it is asked for no metrics.
    {{.program = Program::died, .trace_blames_setup = true}, trace_names_the_cause},
    {{.program = Program::failed_unexplained, .trace_blames_setup = true}, trace_names_the_cause},
    // The user's own list may hold better names, and a command that cannot tell about one may tell about
    // more.
    {{.singles = Singles::all_blame_metrics, .from_catalog = false}, search_the_metrics},
    {{.singles = Singles::none_told, .from_catalog = false}, search_the_metrics},
    {{.singles = Singles::one_names_a_cause}, a_control_names_the_cause},
    {{.from_catalog = true, .singles_alike = true}, machine_fails_all},
    {{}, cannot_tell_apart},
});

template <class Test>
bool all_of(const std::vector<Outcome>& outcomes, Test test) {
  return std::all_of(outcomes.begin(), outcomes.end(), test);
}

bool one_works(const std::vector<Outcome>& outcomes) {
  return !all_of(outcomes, [](const Outcome& outcome) { return !outcome.succeeded(); });
}

Alone sum_up_alone(const Outcome& alone) {
  if (alone.succeeded()) return Alone::works;
  return alone.failed() && concerns_machine(alone.category) ? Alone::blames_machine : Alone::fails;
}

Singles sum_up_singles(const std::vector<Outcome>& singles) {
  if (one_works(singles)) return Singles::one_works;
  if (all_of(singles, [](const Outcome& each) { return !each.failed(); })) return Singles::none_told;
  if (all_of(singles, [](const Outcome& each) { return !each.failed() || concerns_metrics(each.category); }))
    return Singles::all_blame_metrics;
  const bool none_names_a_cause = all_of(singles, [](const Outcome& each) {
    return !each.failed() || !names_a_cause_besides_metrics(each.category);
  });
  return none_names_a_cause ? Singles::unexplained : Singles::one_names_a_cause;
}

Program sum_up_program(const Outcome& first) {
  if (program_died(first)) return Program::died;
  return first.failed() && !names_a_cause(first.category) ? Program::failed_unexplained : Program::other;
}

Builtin sum_up_builtin(const std::vector<Outcome>& builtin, const Outcome& on_program) {
  if (builtin.empty()) return Builtin::not_run;
  if (one_works(builtin)) return Builtin::works;
  return builtin.front().shows(on_program.signature) ? Builtin::fails_alike : Builtin::fails_otherwise;
}

Facts facts_of(const ControlOutcomes& outcomes) {
  const Outcome first = outcomes.singles.empty() ? Outcome{} : outcomes.singles.front();
  return {.alone = sum_up_alone(outcomes.alone),
          .singles = sum_up_singles(outcomes.singles),
          .program = outcomes.has_program ? sum_up_program(first) : Program::other,
          .builtin = sum_up_builtin(outcomes.builtin, first),
          .trace_blames_setup = outcomes.trace.failed() && outcomes.trace.category == Category::setup,
          .from_catalog = outcomes.from_catalog,
          .singles_alike =
              all_of(outcomes.singles, [&](const Outcome& each) { return each.shows(first.signature); })};
}

bool matches(const Facts& row, const Facts& facts) {
  const auto agrees = [&](auto column) { return !(row.*column) || row.*column == facts.*column; };
  return agrees(&Facts::alone) && agrees(&Facts::singles) && agrees(&Facts::program) &&
         agrees(&Facts::builtin) && agrees(&Facts::trace_blames_setup) && agrees(&Facts::from_catalog) &&
         agrees(&Facts::singles_alike);
}

}  // namespace

Conclusion decide(const ControlOutcomes& outcomes) {
  const Facts facts = facts_of(outcomes);
  return std::find_if(kTable.begin(), kTable.end(),
                      [&](const TableRow& row) { return matches(row.when, facts); })
      ->conclusion;
}

}  // namespace metric_bisect
