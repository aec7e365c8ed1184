#include "profilers/cupti/devices.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/installation.h"

namespace metric_bisect {

Environment pin_device(const Target& target, std::size_t slot) {
  if (target.devices.empty()) return {};
  const auto device = static_cast<std::size_t>(target.devices[slot % target.devices.size()]);
  // Device numbers count among those that are visible already.
  const Strings visible = split(environment_variable("CUDA_VISIBLE_DEVICES"), ",");
  if (!visible.empty() && device >= visible.size()) {
    throw UserError(fmt::format("there is no device {}: CUDA_VISIBLE_DEVICES shows {}, numbered from 0.",
                                device, count_of(visible.size(), "GPU")));
  }
  return {{"CUDA_VISIBLE_DEVICES", visible.empty() ? std::to_string(device) : visible[device]}};
}

void require_device(int number, const std::vector<DeviceFacts>& devices) {
  if (static_cast<std::size_t>(number) >= devices.size()) {
    throw UserError(fmt::format("there is no device {}: this machine shows {}, numbered from 0.", number,
                                count_of(devices.size(), "GPU")));
  }
}

namespace {

// Empty if it can.
std::string why_it_cannot(CuptiJob job, const Target& target, Workers& workers) {
  // Every CUPTI that has the counters knows this chip.
  const WorkerAnswer answer = workers.ask(
      {.operation = Operation::describe_libraries, .chip = job == CuptiJob::counters ? "GA100" : ""},
      Tools::kQuerySeconds);
  const Outcome& outcome = answer.result.outcome;
  if (outcome.category == Category::crash) return "crashes here";
  if (outcome.failed())
    return outcome.category == Category::version_mismatch ? "is too old" : "does not work";
  if (!target.needs_gpu) return {};
  // A CUPTI works with the drivers of its own major version of CUDA, and with later ones.
  const int driver = answer.reply.driver_cuda_version;
  if (driver > 0 && parse_version(answer.reply.cupti_version).first > driver / 1000)
    return fmt::format("is too new for this driver, which supports CUDA {}.{}", driver / 1000,
                       driver / 10 % 100);
  return answer.reply.is_older_than_gpu ? "is older than this GPU" : "";
}

}  // namespace

void choose_cupti(CuptiJob job, Target& target, Workers& workers) {
  if (!workers.has_other_libraries()) return;
  const std::string first = workers.library();
  const std::string fault = why_it_cannot(job, target, workers);
  while (!fault.empty() && workers.try_next_library()) {
    if (!why_it_cannot(job, target, workers).empty()) continue;
    target.notes.push_back(
        say("{} {}, so this CUPTI is used: {}", private_text(first), fault, private_text(workers.library())));
    target.helper_cupti = workers.library();
    return;
  }
  if (!fault.empty()) workers.use_library(first);
}

std::string identify_devices(Target& target, Workers& workers, bool reads_image) {
  WorkerRequest request{.operation = Operation::survey_devices, .sampling = target.samples()};
  if (reads_image) request.image_device = target.devices.empty() ? 0 : target.devices.front();
  const WorkerReply survey = workers.require(request);
  const std::vector<DeviceFacts>& devices = survey.devices;
  if (reads_image) target.availability = from_hex(survey.image).value_or("");
  std::string refusal;
  const DeviceFacts* first = nullptr;
  for (const int number : target.devices.empty() ? std::vector{0} : target.devices) {
    require_device(number, devices);
    const DeviceFacts& device = devices[static_cast<std::size_t>(number)];
    if (first == nullptr) first = &device;
    if (device.chip != first->chip || device.name != first->name) {
      throw UserError(fmt::format(
          "--device mixes {} ({}) and {} ({}), and a result holds for one chip only. Choose identical GPUs.",
          first->name, first->chip, device.name, device.chip));
    }
    target.gpu = device.name;
    target.chip = device.chip;
    target.capability = device.capability;
    if (refusal.empty()) refusal = device.refusal;
  }
  return refusal;
}

void identify_devices_if_possible(Target& target, const Tools& tools) {
  try {
    Workers workers(tools, target.helper_cupti);
    choose_cupti(CuptiJob::counters, target, workers);
    identify_devices(target, workers, true);
  } catch (const Blocked&) {
    target.gpu.clear();
  }
}

}  // namespace metric_bisect
