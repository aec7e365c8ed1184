#include "triage/doctor.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "base/installation.h"
#include "diagnose/environment/control.h"
#include "environment/toolkit.h"
#include "model/chips.h"
#include "probing/executor.h"
#include "probing/machine.h"
#include "process/parallel.h"
#include "profilers/cupti/devices.h"
#include "profilers/cupti/tracer.h"
#include "profilers/cupti/worker.h"
#include "profilers/observation.h"
#include "rules/advice.h"
#include "triage/passive.h"
#include "triage/services.h"

namespace metric_bisect {
namespace {

constexpr double kProbeSeconds = 30;

struct Installed {
  const Backend* backend;
  std::string version;
};

struct AbleDevice {
  int number;
  std::vector<const Backend*> backends;
};

class Doctor {
 public:
  Doctor(const Job& job, const RuleBase& rules, Checkup& checkup, bool reads_image)
      : job_(job),
        tools_{rules, runner_, job.timeout.value_or(kProbeSeconds)},
        checkup_(checkup),
        reads_image_(reads_image) {}

  void run() {
    add("platform", Level::note, checkup_.machine["platform"] + ", " + checkup_.machine["os"]);
    if (const auto version = check_program("nvcc", R"(release (\d[\d.]*))"))
      toolkit_versions_["nvcc"] = *version;
    for (const Backend* backend : all_backends()) {
      if (!backend->command_line) continue;
      const auto version = check_program(std::string(backend->name), backend->command_line->version_pattern);
      if (version && backend->supports != nullptr) installed_.push_back({backend, *version});
    }
    for (const Installed& profiler : installed_) check_folders(profiler);
    for (MachineCheck& check : check_services(checkup_.machine)) checkup_.checks.push_back(std::move(check));
    check_nvperf();
    check_driver_and_devices();
  }

 private:
  void add(std::string name, Level level, std::string detail) {
    checkup_.checks.push_back({std::move(name), level, std::move(detail)});
  }

  void warn(std::string name, const char* rule, const char* detail) {
    checkup_.checks.push_back({std::move(name), Level::warning, detail, Category::unsupported_gpu, {}, rule});
  }

  void add_failure(std::string name, Level level, const Outcome& outcome, const Messages& fixes = {}) {
    checkup_.checks.push_back(failed_check(std::move(name), level, outcome, fixes));
  }

  MachineCheck failed_check(std::string name, Level level, const Outcome& outcome,
                            const Messages& fixes) const {
    const Finding finding = explain_outcome(tools_.rules, outcome, {checkup_.machine.at("platform")});
    const bool has_rule = tools_.rules.find(outcome.signature.rule) != nullptr;
    MachineCheck check{
        std::move(name),
        level,
        has_rule ? fmt::format("{} ({})", as_paragraph(finding.cause), outcome.message) : outcome.message,
        outcome.category,
        fixes,
        outcome.signature.rule};
    if (has_rule || fixes.empty())
      check.fixes.insert(check.fixes.begin(), finding.fixes.begin(), finding.fixes.end());
    // The rules' fixes are also for the readers of a log, who have not run this command yet.
    static const RE2 back_to_doctor(R"(\s*[^.]*`metric-bisect doctor`[^.]*\.)");
    for (Message& fix : check.fixes) RE2::GlobalReplace(&fix.sentence, back_to_doctor, "");
    std::erase_if(check.fixes, [](const Message& fix) { return fix.sentence.empty(); });
    return check;
  }

  // Returns its version, if it runs.
  std::optional<std::string> check_program(const std::string& name, const char* version_pattern) {
    const std::string path = find_profiler_program(name, "");
    if (path.empty()) {
      add(name, Level::note, "not installed");
      return std::nullopt;
    }
    try {
      std::string version;
      RE2::PartialMatch(query(tools_, {{path, "--version"}}), version_pattern, &version);
      add(name, Level::ok, fmt::format("{} at {}", version, path));
      checkup_.machine[name] = version;
      return version;
    } catch (const Blocked& blocked) {
      add_failure(name, Level::warning, blocked.outcome);
      return std::nullopt;
    }
  }

  void check_folders(const Installed& profiler) {
    const auto needed_folders = command_line_of(*profiler.backend).needed_folders;
    if (needed_folders == nullptr) return;
    for (const NeededFolder& folder : needed_folders(parse_version(profiler.version))) {
      if (folder.is_usable) {
        add(folder.name, Level::ok, folder.path + " is writable");
      } else {
        add_failure(folder.name, folder.is_required ? Level::blocker : Level::warning,
                    failure(Category::setup, {"folder-not-writable"},
                            fmt::format("'{}' is not writable", folder.path)),
                    {folder.fix});
      }
    }
  }

  // Scripts that slim an image delete it, and CUPTI then fails with no word of it, or takes another
  // version's.
  void check_nvperf() {
    const std::filesystem::path cupti = find_cupti(job_.target.profiler_path, {});
    std::error_code ignored;
    if (cupti.empty() || std::filesystem::exists(cupti.parent_path() / "libnvperf_host.so", ignored)) return;
    add_failure(
        "libnvperf_host.so", Level::warning,
        failure(Category::setup, {"nvperf-missing"},
                fmt::format("it is missing from {}, and metrics need the one that came with that CUPTI",
                            cupti.parent_path().string())),
        {say("Install that CUPTI again, as with `pip install --force-reinstall` or your toolkit's "
             "installer.")});
  }

  void check_driver_and_devices() {
    std::optional<Workers> workers;
    WorkerReply survey;
    bool has_library = false;
    try {
      workers.emplace(tools_, job_.target.profiler_path);
      Target chosen;
      choose_cupti(CuptiJob::counters, chosen, *workers);
      for (const Message& note : chosen.notes) add("another CUPTI", Level::note, note.sentence);
      const WorkerReply library = workers->require({.operation = Operation::list_chips});
      has_library = true;
      for (const Backend* backend : all_backends()) {
        if (!backend->is_library) continue;
        const std::string name(backend->name);
        installed_.insert(installed_.begin(), {backend, library.cupti_version});
        toolkit_versions_[name] = library.cupti_version;
        checkup_.machine[name] = library.cupti_version;
      }
      add("CUPTI", Level::ok, fmt::format("{} at {}", library.cupti_version, library.cupti_path));
      WorkerRequest request{.operation = Operation::survey_devices};
      if (reads_image_) request.image_device = first_device();
      survey = workers->require(request);
    } catch (const Blocked& blocked) {
      add_failure(has_library ? "driver" : "CUPTI", Level::blocker, blocked.outcome, blocked.fixes);
      blame_environment(blocked.outcome, checkup_.checks.back());
      return;
    }
    check_driver(survey.driver_cuda_version);
    const std::vector<int>& chosen = job_.target.devices;
    for (const int number : chosen) require_device(number, survey.devices);
    std::vector<AbleDevice> able;
    for (std::size_t i = 0; i < survey.devices.size(); ++i) {
      const int number = static_cast<int>(i);
      if (chosen.empty() || std::find(chosen.begin(), chosen.end(), number) != chosen.end())
        able.push_back({number, check_device(number, survey.devices[i])});
    }
    if (able.empty())
      return add_failure("devices", Level::blocker,
                         failure_of_text(tools_.rules, "no CUDA-capable device is detected"));
    checkup_.machine["gpu"] = survey.devices[static_cast<std::size_t>(first_device())].name;
    checkup_.machine["chip"] = survey.devices[static_cast<std::size_t>(first_device())].chip;
    checkup_.availability = from_hex(survey.image).value_or("");
    probe_devices(able);
    if (geteuid() == 0) checkup_.checks.push_back(check_ordinary_users(checkup_.machine));
  }

  int first_device() const { return job_.target.devices.empty() ? 0 : job_.target.devices.front(); }

  // Where no change was shown to help, the folder or the variable that the failure points at is still named.
  static void name_suspect(const Outcome& outcome, MachineCheck& check) {
    if (outcome.signature.rule == "stub-driver")
      check.fixes = {fix_for_hidden_driver().value_or(
          say("The stub is in one of the system's library folders, which `ldconfig -p | grep libcuda` shows. "
              "Remove that libcuda.so.1, and run ldconfig."))};
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (outcome.signature.rule == "no-device" && visible != nullptr)
      check.fixes.insert(
          check.fixes.begin(),
          say("CUDA_VISIBLE_DEVICES is '{}'. Unset it, or give it a GPU that `nvidia-smi -L` lists.",
              visible));
  }

  void blame_environment(const Outcome& outcome, MachineCheck& check) const {
    const std::optional<Edit> fix = search_for_blocked_cupti(job_.target, tools_, outcome);
    if (!fix) return name_suspect(outcome, check);
    check.detail = fmt::format("{} ({})", as_paragraph(fix->proves.front().cause), outcome.message);
    check.fixes = {say("{} This was tested:", as_paragraph(fix->changes))
                       .with_command(in_environment(fix->recipe.environment, job_.invocation))};
  }

  // A driver runs any toolkit of its own major version or an earlier one.
  void check_driver(int cuda_version) {
    const int major = cuda_version / 1000;
    const auto driver = checkup_.machine.find("driver");
    add("driver", Level::ok,
        fmt::format("{}for CUDA {}.{}", driver == checkup_.machine.end() ? "" : driver->second + ", ", major,
                    cuda_version % 1000 / 10));
    for (const auto& [name, version] : toolkit_versions_) {
      if (parse_version(version).first <= major) continue;
      const std::string message =
          fmt::format("{} {} is newer than the driver's CUDA {}", name, version, major);
      add_failure(name + " and driver", Level::warning,
                  failure(Category::version_mismatch, {"toolkit-newer-than-driver"}, message));
    }
  }

  // Returns the profilers that support it.
  std::vector<const Backend*> check_device(int number, const DeviceFacts& device) {
    const std::string name = fmt::format("device {}", number);
    add(name, Level::note,
        fmt::format("{}, {}, compute capability {}.{}", device.name, device.chip, device.capability / 10,
                    device.capability % 10));
    if (contains(device.name, "MIG"))
      warn(name + " MIG", "mig-instance",
           "a MIG instance refuses the metrics of shared units, and ncu needs --clock-control none");
    if (RE2::PartialMatch(device.name, R"(^GRID|-\d+[QCBA]$)"))
      warn(name + " vGPU", "virtual-gpu", "a virtual GPU needs profiling enabled by the hypervisor");
    std::vector<const Backend*> able;
    for (const auto& [backend, version] : installed_) {
      if (backend->supports(parse_version(version), device.capability)) {
        able.push_back(backend);
      } else {
        add(fmt::format("{} with {}", name, backend->name), Level::note,
            "this version has no metrics for this GPU");
      }
    }
    if (able.empty())
      add_failure(name + " profilers", Level::blocker,
                  failure(Category::unsupported_gpu, {"no-profiler-for-gpu"},
                          "no installed profiler supports this GPU"),
                  {who_supports(device.capability)});
    return able;
  }

  // Only a probe proves that the counters are open and free.
  MachineCheck probe(int number, const Backend& backend) const {
    const std::string name = fmt::format("device {} with {}", number, backend.name);
    Target target{.profiler = backend.kind,
                  .devices = {number},
                  .profiler_path = backend.is_library ? job_.target.profiler_path : ""};
    try {
      const auto opened = open_profiler(target, tools_);
      const Strings metrics = pick_unrelated(opened->all_names(false), 1);
      const Probe probe{{.stage = Stage::builtin, .items = metric_items(metrics)},
                        {.timeout = tools_.query_timeout}};
      const Outcome outcome = executor_.run(*opened, probe).outcome;
      if (!outcome.succeeded()) throw Blocked(outcome);
      return {name, Level::ok,
              fmt::format("collected {}: the counters are open to this user, and free", join(metrics, ""))};
    } catch (const Blocked& blocked) {
      return failed_check(name, Level::blocker, blocked.outcome, blocked.fixes);
    }
  }

  // The trace needs no counters, so it is what can be had where they are closed.
  MachineCheck probe_trace(int number) const {
    const std::string name = fmt::format("device {} {}", number, kKernelTimesCheck);
    const Target target{.devices = {number},
                        .program = {worker_program(), "--builtin-kernel"},
                        .profiler_path = job_.target.profiler_path};
    const Outcome outcome =
        executor_.run(*open_tracer(target, nullptr, tools_), trace_probe({.timeout = tools_.query_timeout}))
            .outcome;
    if (!outcome.succeeded()) return failed_check(name, Level::warning, outcome, {});
    return {name, Level::ok, "traced a kernel, which needs no counters"};
  }

  // The devices side by side, and on each one profiler at a time.
  void probe_devices(const std::vector<AbleDevice>& able) {
    std::vector<std::vector<MachineCheck>> results(able.size());
    run_side_by_side(able.size(), able.size(), [&](std::size_t index, std::size_t /*slot*/) {
      for (const Backend* backend : able[index].backends)
        results[index].push_back(probe(able[index].number, *backend));
      results[index].push_back(probe_trace(able[index].number));
    });
    for (const auto& checks : results)
      checkup_.checks.insert(checkup_.checks.end(), checks.begin(), checks.end());
  }

  const Job& job_;
  Runner runner_;
  Tools tools_;
  Checkup& checkup_;
  bool reads_image_;
  Executor executor_{job_, runner_};
  std::vector<Installed> installed_;
  std::map<std::string, std::string> toolkit_versions_;  // by program: those that the driver has to match
};

}  // namespace

Checkup check_machine(const Job& job, const RuleBase& rules, CheckupOptions options) {
  Checkup checkup{.host = this_host(),
                  .time = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
                  .tool_version = std::string(product_version()),
                  .is_passive = options.is_passive,
                  .machine = describe_machine()};
  if (options.is_passive) {
    checkup.checks = passive_checks(job, rules, checkup.machine);
  } else {
    Doctor(job, rules, checkup, options.reads_image).run();
  }
  return checkup;
}

std::string this_host() {
  if (std::string node = environment_variable("SLURMD_NODENAME"); !node.empty()) return node;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace metric_bisect
