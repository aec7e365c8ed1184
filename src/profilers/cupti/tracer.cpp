#include "profilers/cupti/tracer.h"

#include <string>

#include "base/files.h"
#include "profilers/cupti/devices.h"
#include "profilers/cupti/injection.h"
#include "profilers/external.h"
#include "profilers/wrapper.h"
#include "tables/trace.h"

namespace metric_bisect {
namespace {

class Tracer : public Profiler {
 public:
  Tracer(Target target, const Tools& tools) : target_(std::move(target)), tools_(tools) {
    tools_.target = &target_;
    Workers workers(tools, target_.profiler_path);
    choose_cupti(CuptiJob::trace, target_, workers);
    library_ = workers.library();
  }

  Abilities abilities() const override { return {.traces = true}; }
  const Catalog& catalog() const override { return catalog_; }
  Strings all_names(bool /*every_suffix*/) override { return {}; }

  std::vector<Strings> commands_for(const Recipe& recipe) const override {
    Strings words{"metric-bisect", "collect", "--timeline", fresh_path("timeline", ".json.gz")};
    if (!target_.profiler_path.empty()) append(words, {"--cupti", target_.profiler_path});
    return {with_program_for_collect(words, target_, recipe)};
  }

  ProbeResult run(const Probe& probe) override {
    ProbeResult result = run_traced(target_, tools_, probe, library_);
    append(result.notes, target_.notes);
    return result;
  }

 private:
  Target target_;
  Tools tools_;
  std::string library_;
  Catalog catalog_;
};

}  // namespace

std::unique_ptr<Profiler> open_tracer(const Target& target, const Profiler* used, const Tools& tools) {
  Target own{.devices = target.devices,
             .launcher = target.launcher,
             .program = unprofiled_command(target),
             .selection = target.selection,
             .input_path = target.input_path,
             .input_name = target.input_name,
             .profiler_path = backend_of(target).is_library ? target.profiler_path : target.helper_cupti};
  // A profiler's own filters are applied afterwards, so these serve only to end the program as it would.
  if (const ExternalProfiler* program = used == nullptr ? nullptr : used->as_program();
      program != nullptr && !target.typed_command.empty()) {
    const Selection counts = program->counts_of(program->typed());
    own.selection = counts.kill ? program->selection_of(program->typed()).value_or(counts) : Selection{};
  }
  return std::make_unique<Tracer>(std::move(own), tools);
}

void narrow_trace(const Target& target, const Profiler* used, const std::optional<TypedCommand>& mended,
                  ProbeResult& traced) {
  const ExternalProfiler* program = used == nullptr ? nullptr : used->as_program();
  // Of our own filters, only the counts mean something else to it. A sample's totals need every launch.
  const bool has_own_counts = target.selection.has_counts() && !target.selection.per_kernel;
  if (program == nullptr || !traced.trace || (target.typed_command.empty() && !has_own_counts)) return;
  const TypedCommand command = program->command_of({.stage = Stage::program, .command = mended});
  if (!command.has_any(program->grammar().named(Role::filters))) return;
  LaunchList list = traced.trace->launches();
  // What a trace lacks is among its problems already.
  list.is_whole = true;
  const std::optional<LaunchSet> chosen =
      program->launches_chosen(command.without({"replay-mode", "graph-profiling"}), list);
  if (!chosen)
    return traced.notes.push_back(
        say("The trace cannot follow your command's filters, so the table has times for every launch."));
  traced.trace = std::make_shared<const Trace>(traced.trace->with_launches(*chosen));
}

}  // namespace metric_bisect
