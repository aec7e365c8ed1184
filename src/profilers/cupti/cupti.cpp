#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "base/error.h"
#include "base/files.h"
#include "model/chips.h"
#include "process/interrupt.h"
#include "profilers/cupti/devices.h"
#include "profilers/cupti/injection.h"
#include "profilers/cupti/process_replies.h"
#include "profilers/cupti/worker.h"
#include "profilers/observation.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

// An availability image names its chip within its first bytes.
constexpr std::size_t kImageHeaderBytes = 128;

bool cupti_supports(Version version, int capability) { return capability >= (version.first >= 13 ? 75 : 70); }

class Cupti : public Profiler {
 public:
  Cupti(Target& target, const Tools& tools)
      : target_(target),
        tools_(tools),
        chosen_library_(target.profiler_path),
        workers_(tools, target.profiler_path) {
    choose_cupti(CuptiJob::counters, target_, workers_);
    target_.profiler_path = workers_.library();
    // This worker loads its libraries while the other waits for the driver. A launcher's jobs go one at a
    // time.
    auto loading = std::async(tools.runner.uses_launcher() ? std::launch::deferred : std::launch::async,
                              [this] { return workers_.require({.operation = Operation::list_chips}); });
    const std::string refusal = target_.needs_gpu ? find_device() : "";
    const WorkerReply library = loading.get();
    target_.profiler_version = library.cupti_version;
    target_.nvperf_path = library.nvperf_path;
    if (!refusal.empty()) explain_refusal(refusal);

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
    return {.configures = true,
            .runs_builtin = target_.needs_gpu,
            .traces = true,
            .has_windows = true,
            .samples_kernels = true,
            .chooses_kernels = true,
            .runs_one_pass = true};
  }
  const Catalog& catalog() const override { return catalog_; }

  Strings all_names(bool every_suffix) override {
    return every_suffix ? workers_.require(request_for(Operation::list_suffixed_metrics)).names
                        : catalog_.names();
  }

  std::vector<MetricDetails> describe(const Strings& names) override {
    const WorkerReply reply = workers_.require(request_for(Operation::describe, names));
    std::vector<MetricDetails> metrics;
    for (std::size_t i = 0; i < names.size(); ++i)
      metrics.push_back({.name = names[i],
                         .unit = as_ncu_unit(reply.units.at(i)),
                         .description = reply.descriptions.at(i)});
    return metrics;
  }

  std::vector<Strings> commands_for(const Recipe& recipe) const override {
    if (target_.program.empty()) return {};
    Strings words{"metric-bisect", "collect"};
    const std::vector<Recipe> runs = runs_of(recipe);
    for (const Recipe& run : runs)
      append(words, {runs.size() == 1 ? "--metrics" : "--group", join(spellings_of(run.items), ",")});
    if (!chosen_library_.empty()) append(words, {"--cupti", chosen_library_});
    if (target_.samples()) append(words, {"--mode", std::string(kModeNames.of(target_.mode))});
    if (recipe.replay) append(words, {"--replay", std::string(kReplayNames.of(*recipe.replay))});
    append(words, {"--out", fresh_path("data", ".csv")});
    return {with_program_for_collect(words, target_, recipe)};
  }

  ProbeResult run(const Probe& probe) override {
    if (probe.recipe.stage == Stage::alone) return run_alone(target_, tools_, probe);
    if (probe.recipe.stage == Stage::trace) return run_traced(target_, tools_, probe, workers_.library());
    if (probe.recipe.stage == Stage::builtin) return collect_builtin(probe);
    // Rotation's metrics are several groups, which need not be configurable as one.
    if (probe.recipe.replay == Replay::rotate || probe.recipe.pass) return collect_from_program(probe);

    WorkerAnswer answer = workers_.ask(request_for(Operation::configure, spellings_of(probe.recipe.items)),
                                       probe.settings.timeout);
    if (!answer.result.outcome.succeeded()) return answer.result;
    answer.result.outcome.replay_passes = answer.reply.passes;
    if (probe.recipe.stage == Stage::configuration) return answer.result;

    ProbeResult result = collect_from_program(probe);
    const bool has_only_graphs = result.table.rows.empty() && result.launch_counts &&
                                 result.launch_counts->left_out.contains(LeftOut::graph_not_replayed);
    if (!has_only_graphs || probe.recipe.replay) return result;
    // Kernel replay cannot repeat a graph, and one pass is enough to show that the metrics can be collected.
    Probe one_pass = probe;
    one_pass.recipe.replay = Replay::application;
    one_pass.recipe.pass = 0;
    return collect_from_program(one_pass);
  }

  std::vector<LaunchRecord> combine_passes(const Strings& metrics, const Strings& files,
                                           const std::vector<std::vector<CounterSource>>& launches) override {
    WorkerRequest request = request_for(Operation::combine, metrics);
    request.counter_files = files;
    request.sources = launches;
    return workers_.require(request).launches;
  }

 private:
  WorkerRequest request_for(Operation operation, const Strings& metrics = {}) const {
    return {.operation = operation,
            .chip = target_.chip,
            .image_path = image_path_,
            .sampling = target_.samples(),
            .metrics = metrics};
  }

  // Returns why CUPTI refuses the device, if it does.
  std::string find_device() {
    try {
      return identify_devices(target_, workers_, true);
    } catch (Blocked& blocked) {
      blocked.fixes.push_back(
          say("With no GPU, check a chip's configuration stage: metric-bisect diagnose --chip GH100"));
      throw;
    }
  }

  // On a GPU that is too old for it, CUPTI may fail with any code.
  [[noreturn]] void explain_refusal(const std::string& refusal) {
    if (cupti_supports(parse_version(target_.profiler_version), target_.capability))
      throw Blocked(failure_of_text(tools_.rules, refusal));
    throw Blocked(failure(Category::unsupported_gpu, {"cupti-device-refused"}, refusal),
                  {who_supports(target_.capability)});
  }

  void choose_chip(const Strings& listed) {
    const std::string asked = target_.chip;
    target_.chip = chip_named(asked);
    target_.capability = capability_of(target_.chip);
    if (!contains(listed, target_.chip) && target_.capability == 0) {
      const std::string meant = nearest_chip(clip(asked, 60), listed);
      throw UserError(fmt::format("there is no chip '{}'. {}`metric-bisect list --chips` shows them all.",
                                  printable(clip(asked, 60)),
                                  meant.empty() ? "" : "Did you mean " + meant + "? "));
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
    if (start.size() == kImageHeaderBytes && ask_alone(request).result.outcome.succeeded()) return;
    request.operation = Operation::list_metrics;
    request.image_path.clear();
    if (ask_alone(request).result.outcome.succeeded()) {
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

  ProbeResult collect_from_program(const Probe& probe) {
    return run_injected(target_, tools_, probe, workers_.library(),
                        request_for(Operation::collect, spellings_of(probe.recipe.items)));
  }

  ProbeResult collect_builtin(const Probe& probe) {
    WorkerAnswer answer = workers_.ask_once(request_for(Operation::collect, spellings_of(probe.recipe.items)),
                                            probe.settings.timeout, pin_device(target_, probe.settings.slot));
    if (!answer.result.outcome.succeeded()) return answer.result;
    answer.result.table.columns = columns_for(spellings_of(probe.recipe.items), answer.reply.units);
    for (const LaunchRecord& launch : answer.reply.launches)
      answer.result.table.rows.push_back(row_of(launch));
    answer.result.outcome = check_values(answer.result.table, spellings_of(probe.recipe.items));
    answer.result.outcome.replay_passes = answer.reply.passes;
    return answer.result;
  }

  Target& target_;
  Tools tools_;
  std::string chosen_library_;
  Workers workers_;
  std::optional<ScratchFolder> image_folder_;
  std::string image_path_;
  Catalog catalog_;
};

}  // namespace

const Backend& cupti_backend() {
  static const Backend backend{.kind = ProfilerKind::cupti,
                               .name = "cupti",
                               .title = "CUPTI",
                               .supports = cupti_supports,
                               .is_library = true,
                               .open = open_as<Cupti>};
  return backend;
}

Strings list_chips(const Target& target, const Tools& tools) {
  Target chosen{.needs_gpu = false};
  Workers workers(tools, target.profiler_path);
  choose_cupti(CuptiJob::counters, chosen, workers);
  Strings chips = workers.require({.operation = Operation::list_chips}).names;
  std::sort(chips.begin(), chips.end());
  return chips;
}

}  // namespace metric_bisect
