// torch.profiler, JAX's profiler and Proton. The script turns these on itself, so a probe is only a run of
// Python. Their one item is the trace of kernels.
#include <fmt/format.h>
#include <re2/re2.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/invariant.h"
#include "framework_control.h"
#include "profilers/cupti/devices.h"
#include "profilers/observation.h"
#include "profilers/profiler.h"
#include "profilers/wrapper.h"

namespace metric_bisect {
namespace {

// The command up to its Python, so that it runs where the script does.
Strings python_of(const Strings& command) {
  Strings words = words_before_python(command);
  INVARIANT(words.size() < command.size());
  // A script, or a tool such as torchrun, names its Python in its first line.
  const std::string& word = command[words.size()];
  const std::string named = python_named_by(word);
  words.push_back(named.empty() ? word : named);
  return words;
}

// What the built-in lines print about their process.
struct ProcessFacts {
  std::optional<std::int64_t> kernels;
  std::int64_t driver = 0;                                   // 13000 for CUDA 13.0
  std::int64_t capability = 0;                               // its major number
  std::vector<std::pair<std::int64_t, std::string>> cuptis;  // each with its API version
  Strings clients;

  void read(const std::string& lines) {
    static const RE2 fact(R"(@metric-bisect (\w+) (\d+) ([^\n]*))", RE2::Latin1);
    re2::StringPiece rest(lines);
    std::string name;
    std::string path;
    for (std::int64_t number = 0; RE2::FindAndConsume(&rest, fact, &name, &number, &path);) {
      if (name == "kernels") kernels = number;
      if (name == "driver") driver = number;
      if (name == "capability") capability = number;
      if (name == "cupti") cuptis.emplace_back(number, path);
      if (name == "client") clients.push_back(path);
    }
  }
};

// CUPTI's API versions, by the toolkit that brought each.
constexpr std::int64_t kApiOfCuda11 = 13;
constexpr std::int64_t kApiOfCuda11_8 = 18;  // NOLINT(readability-identifier-naming)
constexpr std::int64_t kApiOfCuda12_8 = 26;  // NOLINT(readability-identifier-naming)
constexpr std::int64_t kApiOfCuda13 = 130000;

Message describe_cupti(std::int64_t api, const std::string& path, const ProcessFacts& facts) {
  const Argument library = private_text(path);
  // CUDA 12.0 has the same API version as 11.8, so that one is not called too new for anything.
  const std::int64_t major = api >= kApiOfCuda13 ? api / 10000 : (api > kApiOfCuda11_8 ? 12 : 11);
  if (facts.driver > 0 && major > facts.driver / 1000)
    return say("The process loaded {}, which is of CUDA {} and too new for this driver's CUDA {}.", library,
               std::to_string(major), std::to_string(facts.driver / 1000));
  const std::int64_t needed =
      facts.capability >= 10 ? kApiOfCuda12_8 : (facts.capability == 9 ? kApiOfCuda11_8 : kApiOfCuda11);
  if (facts.capability >= 8 && api < needed)
    return say("The process loaded {}, which is older than this GPU.", library);
  return say("The process loaded {}.", library);
}

Messages describe_process(const ProcessFacts& facts) {
  Messages sentences;
  for (const auto& client : facts.clients)
    sentences.push_back(say("Another tool is in the process, which can have only one CUPTI client: {}.",
                            private_text(client)));
  for (const auto& [api, path] : facts.cuptis) sentences.push_back(describe_cupti(api, path, facts));
  if (facts.cuptis.empty() && facts.driver > 0) sentences.push_back(say("The process loaded no libcupti."));
  return sentences;
}

class Framework : public Profiler {
 public:
  Framework(Target& target, const Tools& tools) : target_(target), tools_(tools) {
    if (target.program.empty())
      throw UserError(fmt::format("--profiler {} needs your script. Give it as: -- python3 SCRIPT",
                                  backend_of(target).name));
    if (words_before_python(target.program) == target.program)
      throw UserError(fmt::format(
          "the command does not name its Python, and a launch script may choose one of its own and set its "
          "variables. {0} has to be tried in that same Python, so nothing was run. In the script, put this "
          "in front of the line that runs Python:\n  metric-bisect diagnose --profiler {1} --",
          backend_of(target).title, backend_of(target).name));
    if (target.selection != Selection{})
      throw UserError("the script chooses what its own profiler records. Leave the filters out.");
  }

  Abilities abilities() const override { return {.runs_builtin = true}; }
  const Catalog& catalog() const override { return catalog_; }
  Strings all_names(bool /*every_suffix*/) override { return {"trace:kernels"}; }

  std::vector<Strings> commands_for(const Recipe& recipe) const override {
    return {in_environment(recipe.environment, target_.program)};
  }

  ProbeResult run(const Probe& probe) override {
    if (probe.recipe.stage == Stage::builtin) return run_control(probe);
    const Command command = program_command(target_, probe);
    return judge(observe(tools_, command, probe), command);
  }

 private:
  // These profilers fail with a warning, and let the script end well.
  static ProbeResult judge(const Observation& observation, const Command& command) {
    ProbeResult result = result_of(observation, command);
    if (result.outcome.succeeded() && result.fault_in_output) result.outcome = *result.fault_in_output;
    return result;
  }

  ProbeResult run_control(const Probe& probe) const {
    const ScratchFolder folder(tools_.runner.scratch());
    Strings words = python_of(target_.program);
    append(words, {folder.write("control.py", kFrameworkControl), std::string(backend_of(target_).name)});
    const Command command{in_environment(probe.recipe.environment, words), pin_device(target_, 0)};
    ProcessFacts facts;
    const Observation observation =
        observe(tools_, command, probe,
                {.on_lines = [&](std::string_view lines) { facts.read(std::string(lines)); }});
    ProbeResult result = judge(observation, command);
    if (result.program_ended_well && facts.kernels > 0) result.outcome = {};
    if (result.outcome.succeeded() && facts.kernels.value_or(0) == 0)
      result.outcome = failure(Category::no_kernels, {"framework-no-gpu-events"},
                               "a kernel ran, and the profiler saw none");
    result.facts = describe_process(facts);
    return result;
  }

  const Target& target_;
  Tools tools_;
  Catalog catalog_;
};

Backend framework_backend(ProfilerKind kind, std::string_view name, std::string_view title,
                          const char* mark) {
  return {.kind = kind,
          .name = name,
          .title = title,
          .item_kinds = {ItemKind::trace},
          .is_framework = true,
          .framework_mark = mark,
          .open = open_as<Framework>};
}

}  // namespace

const Backend& torch_backend() {
  static const Backend backend = framework_backend(
      ProfilerKind::torch, "torch", "torch.profiler",
      R"((?i)kineto|CUDA profiler activities|(?:init|CuptiActivityApi|CuptiCallbackApi|CuptiActivityProfiler)\.cpp|disabling CUDA profiling)");
  return backend;
}

const Backend& jax_backend() {
  static const Backend backend = framework_backend(
      ProfilerKind::jax, "jax", "JAX's profiler",
      R"((?:external/xla|jaxlib|jax_plugins)\S*(?:profiler|cupti)|jax.*(?i:cupti)|cupti_(?:error_manager|tracer)\.cc)");
  return backend;
}

const Backend& proton_backend() {
  static const Backend backend = framework_backend(ProfilerKind::proton, "proton", "Proton",
                                                   R"((?i:\bproton\b)|`libcupti\.so`|TRITON_CUPTI)");
  return backend;
}

}  // namespace metric_bisect
