#include "profilers/cupti/tracer.h"

#include <string>

#include "base/files.h"
#include "profilers/cupti/devices.h"
#include "profilers/cupti/injection.h"
#include "profilers/external.h"
#include "profilers/wrapper.h"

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
  if (const ExternalProfiler* program = used == nullptr ? nullptr : used->as_program();
      program != nullptr && !target.typed_command.empty()) {
    own.selection = program->selection_of(program->typed()).value_or(program->counts_of(program->typed()));
    own.selection.shares_counts =
        (own.selection.launch_skip > 0 || own.selection.launch_count) && has_one_profiler(program->typed());
  }
  return std::make_unique<Tracer>(std::move(own), tools);
}

}  // namespace metric_bisect
