// nsys has no metrics to search. Where no option and no variable is at fault, what is left is a kind of
// trace, the program, or nsys itself.
#include <algorithm>

#include "diagnose/findings.h"
#include "diagnose/investigators/investigators.h"
#include "search/failing_subset.h"

namespace metric_bisect {
namespace {

// The kernels are what is wanted, so cuda is in every probe that the command has it in. So is nvtx, where it
// starts the capture.
Lead search_kinds_of_trace(const Case& known, const Attempt& failed) {
  const Inquiry& inquiry = known.inquiry();
  const Strings all = names_of_kind(inquiry.items_of(known.metrics_of(failed.recipe)), ItemKind::trace);
  Strings others = all;
  std::erase(others, "cuda");
  if (failed.recipe.command.value().value_of("capture-range") == "nvtx") std::erase(others, "nvtx");
  const auto without = [&](const Strings& unwanted) {
    const TypedCommand& command = failed.recipe.command.value();
    Strings kinds = command.has("trace") ? split(command.value_of("trace"), ",") : all;
    std::erase_if(kinds, [&](const std::string& kind) { return contains(unwanted, kind); });
    return command.with("trace", kinds.empty() ? "cuda" : join(kinds, ","));
  };
  std::vector<std::size_t> evidence = failed.delivery->evidence;
  const auto fails = [&](const MetricSet& kept) {
    Recipe recipe = failed.recipe;
    recipe.command = without(names_of(subtract(first_metrics(others.size()), kept), others));
    if (known.is_refusal(failed.result())) recipe.stage = Stage::command_line;
    const ProbeResult result =
        inquiry.control(say("with --trace {}", private_text(recipe.command->value_of("trace"))), recipe);
    evidence.push_back(result.probe);
    return shows_again(result.outcome, failed.result());
  };
  if (others.empty() || fails({})) return {};
  Items items;
  for (const auto& kind : others) items.push_back({ItemKind::trace, kind});
  const Strings culprits = names_of(minimal_failing_subset(items, fails, true), others);
  if (culprits.empty()) return {};

  Strings options;
  for (const auto& kind : culprits) options.push_back("--trace " + kind);
  Finding finding = finding_for_options(known, failed, options, {});
  finding.evidence = evidence;
  Edit edit = applied_to(
      known, failed.recipe,
      edit_to(without({culprits.back()}), say("Leave {} out of --trace.", private_text(culprits.back()))),
      finding);
  edit.basis = Basis::proof;
  return {{.findings = {finding}}, {edit}};
}

Finding blame_nsys(const Case& known, const Attempt& failed, const Baseline& baseline) {
  Finding finding = finding_for(known.inquiry(), failed.result());
  // The program works alone, so its error is nsys's doing.
  if (finding.category == Category::application) finding.category = Category::replay;
  if (baseline.launches > 0 && baseline.trace.succeeded()) {
    finding.cause.push_back(say("The program works under metric-bisect's own trace, which saw {}.",
                                count_of(baseline.launches, "launch")));
  } else {
    finding.cause.push_back(say("The program works with no profiler."));
  }
  return finding;
}

}  // namespace

Lead investigate_tracing(const Case& known, const Attempt& attempt) {
  if (!attempt.failed()) return {};
  const bool is_refusal = known.is_refusal(attempt.result());
  if (!is_refusal && !known.baseline(attempt.recipe).alone.succeeded())
    return search_metrics_on_program(known, attempt);
  // No other kind of trace takes the kernels or the importer away.
  const bool may_be_a_kind =
      is_refusal || (!attempt.failed_as(Category::no_kernels) && !attempt.failed_as(Category::setup));
  if (Lead lead = may_be_a_kind ? search_kinds_of_trace(known, attempt) : Lead{}; !lead.edits.empty())
    return lead;
  return {{.findings = {blame_nsys(known, attempt, known.baseline(attempt.recipe))}}};
}

// A search of PATH would find the folder of an nsys that is old or lacks a part. Naming another nsys changes
// less.
Lead investigate_environment_of_nsys(const Case& known, const Attempt& attempt) {
  const bool is_of_installation =
      contains(Strings{"nsys-importer-missing", "nsys-too-old"}, attempt.result().signature.rule);
  return is_of_installation ? Lead{} : investigate_environment(known, attempt);
}

}  // namespace metric_bisect
