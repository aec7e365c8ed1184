#include "report/reproducer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "profilers/backend.h"
#include "report/groups.h"

namespace metric_bisect {
namespace {

constexpr const char* kProgram =
    R"(// g++ repro.cpp -I${{CUDA_HOME:=/usr/local/cuda}}/include -I$CUDA_HOME/extras/CUPTI/include -L$CUDA_HOME/lib64 -L$CUDA_HOME/extras/CUPTI/lib64 -lcupti && LD_LIBRARY_PATH=$CUDA_HOME/lib64:$CUDA_HOME/extras/CUPTI/lib64:$LD_LIBRARY_PATH ./a.out
// It needs no GPU.
#include <cupti_profiler_host.h>
#include <cstdio>
#include <filesystem>
{image}
int main() {{
  CUpti_Profiler_Host_Initialize_Params host = {{CUpti_Profiler_Host_Initialize_Params_STRUCT_SIZE}};
  host.profilerType = {type};
  host.pChipName = {chip};{use_image}
  if (cuptiProfilerHostInitialize(&host) != CUPTI_SUCCESS) return 2;

  const char* names[] = {{{names}}};
  CUpti_Profiler_Host_ConfigAddMetrics_Params add = {{CUpti_Profiler_Host_ConfigAddMetrics_Params_STRUCT_SIZE}};
  add.pHostObject = host.pHostObject;
  add.ppMetricNames = names;
  add.numMetrics = sizeof names / sizeof *names;
  const CUptiResult result = cuptiProfilerHostConfigAddMetrics(&add);
  std::printf("cuptiProfilerHostConfigAddMetrics: %d\n", result);
  return result != CUPTI_SUCCESS;
}}
)";

// An image is mostly zeros, so the program can hold it, and needs no other file.
constexpr const char* kImageRuns = R"(#include <vector>

// Which counters the device has: its availability image, as pairs of a count and a byte.
static const unsigned runs[][2] = {{
{}}};
)";

constexpr const char* kUseImage = R"(
  std::vector<unsigned char> image;
  for (const auto& run : runs) image.insert(image.end(), run[0], static_cast<unsigned char>(run[1]));
  host.pCounterAvailabilityImage = image.data();)";

std::string runs_of_bytes(const std::string& bytes) {
  constexpr std::size_t kLineWidth = 100;
  Strings lines{" "};
  for (std::size_t at = 0, end = 0; at < bytes.size(); at = end) {
    end = std::min(bytes.find_first_not_of(bytes[at], at), bytes.size());
    if (lines.back().size() > kLineWidth) lines.emplace_back(" ");
    lines.back() += fmt::format(" {{{},{}}},", end - at, static_cast<unsigned char>(bytes[at]));
  }
  return join(lines, "\n");
}

std::string c_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    literal += std::isalnum(byte) != 0 || byte == '_' || byte == '.' ? std::string{character}
                                                                     : fmt::format("\\{:03o}", byte);
  }
  return literal + '"';
}

std::string configuration_program(const Target& target, const Strings& metrics) {
  Strings names;
  for (const auto& metric : metrics) names.push_back(c_literal(metric));
  const bool image = !target.availability.empty();
  return fmt::format(
      fmt::runtime(kProgram),
      fmt::arg("image",
               image ? fmt::format(fmt::runtime(kImageRuns), runs_of_bytes(target.availability)) : ""),
      fmt::arg("use_image", image ? kUseImage : ""),
      fmt::arg("type",
               target.samples() ? "CUPTI_PROFILER_TYPE_PM_SAMPLING" : "CUPTI_PROFILER_TYPE_RANGE_PROFILER"),
      fmt::arg("chip", c_literal(target.chip)), fmt::arg("names", join(names, ", ")));
}

bool fails_in_configuration(const Finding& finding, const Report& report) {
  const auto shows_it = [&](std::size_t id) {
    return id < report.probes.size() && report.probes[id].stage == Stage::configuration &&
           report.probes[id].outcome.failed();
  };
  return finding.signature.rule != kTooManyPasses &&
         std::any_of(finding.evidence.begin(), finding.evidence.end(), shows_it);
}

}  // namespace

std::string name_for_reader(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  // A pipe or a device has no name that a reader could use, and a line break would end a comment that holds
  // it.
  return name.empty() || path.starts_with("/dev/") || name == "-" || contains(name, "\n") ? "report.json"
                                                                                          : name;
}

std::optional<Reproducer> reproducer_of(const Finding& finding, const Report& report,
                                        const std::string& file) {
  const Target& target = report.target;
  const Strings metrics = minimal_set_of(finding);
  if (!metrics.empty() && fails_in_configuration(finding, report))
    return Reproducer{"cpp", configuration_program(target, metrics)};
  if (!finding.reproducer.empty()) return Reproducer{"sh", shell_join(finding.reproducer) + "\n"};
  // A command that is made up here would lack the user's own options.
  if (metrics.empty() || (!target.typed_command.empty() && !report.redacted)) return std::nullopt;
  const std::string program = target.program.empty() ? "./app" : shell_join(target.program);
  if (backend_of(target).command_line)
    return Reproducer{"sh", profiler_command(report, metrics) + " " + program + "\n"};
  Strings words{"metric-bisect", "check", "--metrics", join(metrics, ",")};
  if (!target.run.empty()) append(words, {"--run", target.run});
  if (!target.needs_gpu) append(words, {"--like", file});
  if (target.samples()) append(words, {"--mode", std::string(kModeNames.of(target.mode))});
  if (report.max_passes) append(words, {"--max-passes", std::to_string(*report.max_passes)});
  return Reproducer{"sh", shell_join(words) + (target.program.empty() ? "" : " -- " + program) + "\n"};
}

}  // namespace metric_bisect
