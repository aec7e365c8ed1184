#include "profilers/devices.h"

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

// A CUPTI works with the drivers of its own major version of CUDA, and with later ones.
bool fits_driver(const WorkerReply& survey) {
  return parse_version(survey.cupti_version).first <= survey.driver_cuda_version / 1000;
}

}  // namespace

void choose_cupti_for_driver(Target& target, Workers& workers) {
  if (!workers.has_other_libraries()) return;
  const WorkerRequest request{.operation = Operation::describe_libraries};
  const WorkerAnswer answer = workers.ask_once(request, Tools::kQuerySeconds);
  if (!answer.result.outcome.succeeded()) return;
  const WorkerReply& first = answer.reply;
  const std::string first_library = workers.library();
  while (!fits_driver(first) && workers.try_next_library()) {
    const WorkerAnswer other = workers.ask_once(request, Tools::kQuerySeconds);
    if (!other.result.outcome.succeeded() || !fits_driver(other.reply)) continue;
    target.notes.push_back(
        say("CUPTI {} is too new for this driver, which supports CUDA {}, so this one is used: {}",
            first.cupti_version,
            fmt::format("{}.{}", first.driver_cuda_version / 1000, first.driver_cuda_version / 10 % 100),
            private_text(workers.library())));
    target.helper_cupti = workers.library();
    return;
  }
  workers.use_library(first_library);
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
    choose_cupti_for_driver(target, workers);
    identify_devices(target, workers, false);
  } catch (const Blocked&) {
    target.gpu.clear();
  }
}

}  // namespace metric_bisect
