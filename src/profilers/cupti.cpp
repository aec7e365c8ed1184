#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "model/chips.h"
#include "profilers/devices.h"
#include "profilers/injection.h"
#include "profilers/observation.h"
#include "profilers/worker.h"

namespace metric_bisect {
namespace {

// An image names its chip within these.
constexpr std::size_t kImageHeaderBytes = 128;

class Cupti : public Profiler {
 public:
  Cupti(Target& target, const Tools& tools)
      : target_(target), tools_(tools), workers_(tools, target.profiler_path) {
    target_.profiler_path = workers_.library();
    const std::string refusal = target_.needs_gpu ? find_device() : "";
    const WorkerReply library = workers_.require({.operation = Operation::list_chips});
    target_.profiler_version = library.cupti_version;
    target_.nvperf_path = library.nvperf_path;
    if (!refusal.empty()) explain_refusal(refusal);
    if (target_.needs_gpu) read_availability();
    if (!target_.needs_gpu) choose_chip(library.names);
    if (!target_.availability.empty())
      image_path_ = image_folder_.emplace(tools.runner.scratch()).write("image", target_.availability);
    if (!image_path_.empty() && !target_.needs_gpu) require_good_image(library.names);
    try {
      WorkerReply listing = workers_.require(request_for(Operation::list_metrics));
      target_.profiler_path = listing.cupti_path;
      target_.nvperf_path = listing.nvperf_path;
      catalog_ = Catalog(std::move(listing.catalog), std::move(listing.suffixes));
    } catch (const Blocked& blocked) {
      if (blocked.outcome.category != Category::unsupported_gpu) throw;
      throw Blocked(blocked.outcome, {who_supports(target_.capability)});
    }
  }

  Abilities abilities() const override {
    return {.configures = true, .runs_builtin = target_.needs_gpu, .traces = true, .has_windows = true};
  }
  const Catalog& catalog() const override { return catalog_; }

  Strings all_names(bool every_suffix) override {
    return every_suffix ? workers_.require(request_for(Operation::list_suffixed_metrics)).names
                        : catalog_.names();
  }

  TrialResult run(const Trial& trial) override {
    if (trial.stage == Stage::alone) return run_alone(target_, tools_, trial);
    if (trial.stage == Stage::trace)
      return run_injected(target_, tools_, trial, workers_.library(), {.operation = Operation::trace});
    if (trial.stage == Stage::builtin) return collect_builtin(trial);
    WorkerRequest request = request_for(Operation::configure, trial.metrics);
    WorkerAnswer answer = workers_.ask(request, trial.timeout);
    if (!answer.result.outcome.passed()) return answer.result;
    answer.result.outcome.passes = answer.reply.passes;
    if (trial.stage == Stage::configuration) return answer.result;

    request.operation = Operation::collect;
    request.kernel_pattern = target_.kernel;
    request.launch_skip = trial.window ? trial.window->skip : 0;
    request.launch_count = trial.window ? trial.window->count : target_.launch_count.value_or(-1);
    return run_injected(target_, tools_, trial, workers_.library(), request);
  }

 private:
  WorkerRequest request_for(Operation operation, const Strings& metrics = {}) const {
    return {.operation = operation,
            .chip = target_.chip,
            .image_path = image_path_,
            .sampling = target_.samples(),
            .metrics = metrics};
  }

  // Returns why CUPTI refuses it, if it does.
  std::string find_device() {
    try {
      return identify_devices(target_, workers_);
    } catch (Blocked& blocked) {
      blocked.fixes.emplace_back(
          "With no GPU, check a chip's configuration stage: metric-bisect diagnose --chip GH100");
      throw;
    }
  }

  // On a GPU that is too old for it, CUPTI may fail with any code.
  [[noreturn]] void explain_refusal(const std::string& refusal) {
    if (supports("cupti", target_.profiler_version, target_.capability))
      throw Blocked(failure_of_text(tools_.rules, refusal));
    throw Blocked(failure(Category::unsupported_gpu, {"cupti-device-refused"}, refusal),
                  {who_supports(target_.capability)});
  }

  // Where the counters are closed or busy this fails, and the controls then say why.
  void read_availability() {
    target_.availability =
        from_hex(ask_alone(request_for(Operation::read_availability)).reply.image).value_or("");
  }

  void choose_chip(const Strings& listed) {
    const std::string asked = target_.chip;
    target_.chip = chip_named(asked);
    target_.capability = capability_of(target_.chip);
    if (!contains(listed, target_.chip) && target_.capability == 0) {
      throw UserError(
          fmt::format("there is no chip '{}'. Did you mean {}? `metric-bisect list --chips` shows them all.",
                      printable(clip(asked, 60)), nearest_chip(clip(asked, 60), listed)));
    }
  }

  // CUPTI takes a wrong or damaged image without complaint, and then blames metrics.
  void require_good_image(const Strings& listed_chips) {
    const std::string_view start = std::string_view(target_.availability).substr(0, kImageHeaderBytes);
    for (const auto& chip : listed_chips) {
      if (!contains(start, chip) || contains(start, target_.chip)) continue;
      throw UserError(fmt::format("the availability image is from a {0}, not a {1}. Use --chip {0}.", chip,
                                  target_.chip));
    }
    WorkerRequest request = request_for(Operation::check_image);
    if (start.size() == kImageHeaderBytes && ask_alone(request).result.outcome.passed()) return;
    request.operation = Operation::list_metrics;
    request.image_path.clear();
    if (ask_alone(request).result.outcome.passed()) {
      throw UserError(
          "the availability image is damaged, or is no such image. Take it again from the device's report, "
          "or use --like.");
    }
  }

  WorkerAnswer ask_alone(const WorkerRequest& request) {
    WorkerAnswer answer;
    retry_launch([&] { answer = workers_.ask_once(request, tools_.query_timeout, pin_device(target_, 0)); });
    return answer;
  }

  TrialResult collect_builtin(const Trial& trial) {
    WorkerAnswer answer = workers_.ask_once(request_for(Operation::collect, trial.metrics), trial.timeout,
                                            pin_device(target_, trial.slot));
    if (!answer.result.outcome.passed()) return answer.result;
    add_launches(answer.reply, trial.metrics, answer.result.table);
    answer.result.outcome = check_values(answer.result.table, trial.metrics);
    answer.result.outcome.passes = answer.reply.passes;
    return answer.result;
  }

  Target& target_;
  Tools tools_;
  Workers workers_;
  std::optional<ScratchFolder> image_folder_;
  std::string image_path_;
  Catalog catalog_;
};

}  // namespace

std::unique_ptr<Profiler> open_cupti(Target& target, const Tools& tools) {
  return std::make_unique<Cupti>(target, tools);
}

Strings list_chips(const Target& target, const Tools& tools) {
  Strings chips = Workers(tools, target.profiler_path).require({.operation = Operation::list_chips}).names;
  std::sort(chips.begin(), chips.end());
  return chips;
}

}  // namespace metric_bisect
