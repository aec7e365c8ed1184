#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "collect/application_replay.h"
#include "model/chips.h"
#include "process/interrupt.h"
#include "profilers/devices.h"
#include "profilers/injection.h"
#include "profilers/observation.h"
#include "profilers/process_replies.h"
#include "profilers/worker.h"
#include "tables/merge.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

// An image names its chip within these.
constexpr std::size_t kImageHeaderBytes = 128;

bool cupti_supports(Version version, int capability) { return capability >= (version.first >= 13 ? 75 : 70); }

class Cupti : public Profiler {
 public:
  Cupti(Target& target, const Tools& tools)
      : target_(target),
        tools_(tools),
        chosen_library_(target.profiler_path),
        workers_(tools, target.profiler_path) {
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

  Strings command_for(const Trial& trial) const override {
    Strings words{"metric-bisect", "collect", "--metrics", join(spellings_of(trial.items), ",")};
    const auto add = [&](const char* option, const std::string& value) {
      if (!value.empty()) append(words, {option, value});
    };
    add("--cupti", chosen_library_);
    add("--launcher", target_.launcher);
    if (!target_.devices.empty()) add("--device", std::to_string(target_.devices.front()));
    if (target_.samples()) add("--mode", std::string(kModeNames.of(target_.mode)));
    if (trial.replay) add("--replay", std::string(kReplayNames.of(*trial.replay)));
    append(words, selection_words(selection_for(target_, trial)));
    add("--stdin", target_.input_name);
    append(words, {"--out", "data.csv", "--"});
    append(words, target_.program);
    return words;
  }

  TrialResult run(const Trial& trial) override {
    if (trial.stage == Stage::alone) return run_alone(target_, tools_, trial);
    if (trial.stage == Stage::trace) return run_traced(target_, tools_, trial, workers_.library());
    if (trial.stage == Stage::builtin) return collect_builtin(trial);
    // Rotation's metrics are several groups, which need not be configurable as one.
    if (trial.replay == Replay::rotate || trial.pass) return collect_from_program(trial);

    WorkerAnswer answer =
        workers_.ask(request_for(Operation::configure, spellings_of(trial.items)), trial.timeout);
    if (!answer.result.outcome.succeeded()) return answer.result;
    answer.result.outcome.replay_passes = answer.reply.passes;
    if (trial.stage == Stage::configuration) return answer.result;
    if (trial.replay == Replay::application) return replay_application(trial, answer.reply.passes);

    TrialResult result = collect_from_program(trial);
    const bool has_only_graphs = result.table.rows.empty() && result.census &&
                                 result.census->left_out.contains(LeftOut::graph_not_replayed);
    return has_only_graphs && !trial.replay ? replay_application(trial, answer.reply.passes) : result;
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

  // Returns why CUPTI refuses it, if it does.
  std::string find_device() {
    try {
      return identify_devices(target_, workers_);
    } catch (Blocked& blocked) {
      blocked.fixes.push_back(say(Say::check_a_chip));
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

  TrialResult collect_from_program(const Trial& trial) {
    return run_injected(target_, tools_, trial, workers_.library(),
                        request_for(Operation::collect, spellings_of(trial.items)));
  }

  // All the passes as one result.
  TrialResult replay_application(const Trial& trial, int passes) {
    ApplicationReplay replay(
        *this, [this](const Trial& pass) { return run(pass); }, tools_.runner.scratch(), trial, passes);
    double seconds = 0;
    while (replay.has_more()) seconds += replay.run_next().seconds;
    if (!trial.keep_table) throw_if_interrupted();
    std::vector<TrialResult> runs = replay.finish();
    std::vector<RunTable> tables;
    for (TrialResult& run : runs) tables.push_back({.table = std::move(run.table)});
    TrialResult result = std::move(runs.back());
    result.table = merge(std::move(tables)).table;
    result.seconds = seconds;
    return result;
  }

  TrialResult collect_builtin(const Trial& trial) {
    WorkerAnswer answer = workers_.ask_once(request_for(Operation::collect, spellings_of(trial.items)),
                                            trial.timeout, pin_device(target_, trial.slot));
    if (!answer.result.outcome.succeeded()) return answer.result;
    answer.result.table.columns = columns_for(spellings_of(trial.items), answer.reply.units);
    for (const LaunchRecord& launch : answer.reply.launches)
      answer.result.table.rows.push_back(row_of(launch));
    answer.result.outcome = check_values(answer.result.table, spellings_of(trial.items));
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
  Strings chips = Workers(tools, target.profiler_path).require({.operation = Operation::list_chips}).names;
  std::sort(chips.begin(), chips.end());
  return chips;
}

}  // namespace metric_bisect
