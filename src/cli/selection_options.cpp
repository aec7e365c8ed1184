#include "cli/selection_options.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "model/nvtx_filter.h"
#include "process/piped_input.h"

namespace metric_bisect {
namespace {

constexpr std::int64_t kMostLaunches = 1'000'000'000;

// The selection may come from someone else's report, so all of it is checked, and not only the options.
void check_selection(const Selection& selection) {
  Strings texts = selection.nvtx_include;
  append(texts, {selection.kernel, selection.skip_kernel});
  for (const auto& text : texts) {
    if (printable(text) != text || contains(text, "\n") || text.size() > limits::kNameBytes * 16)
      throw UserError(fmt::format("the filter '{}' is too long, or is not one line of text. Give another.",
                                  printable(clip(text, 60))));
  }
  for (const auto& [pattern, option] :
       {std::pair{selection.kernel, "--kernel"}, {selection.skip_kernel, "--skip-kernel"}}) {
    if (!NamePattern(pattern).is_valid())
      throw UserError(
          fmt::format("the pattern of {} is not valid. Use a regular expression in Perl's syntax.", option));
  }
  for (const auto& range : selection.nvtx_include) {
    if (!NvtxFilter(range).is_valid() || range.starts_with('-') || range.starts_with('@')) {
      throw UserError(
          fmt::format("--nvtx-include '{}' names no range. Give NAME, OUTER/INNER/ or DOMAIN@NAME.", range));
    }
  }
  const auto is_count = [](std::int64_t count) { return count >= 1 && count <= kMostLaunches; };
  if (!is_count(selection.launch_count.value_or(1)) || !is_count(selection.per_kernel.value_or(1)) ||
      (selection.launch_skip != 0 && !is_count(selection.launch_skip))) {
    throw UserError(
        "a number of launches in the report is out of range. Run diagnose again for a new report.");
  }
  if (selection.kill && !selection.launch_count)
    throw UserError("--kill ends the program after its last chosen launch, so it needs --launch-count N.");
}

void make_room_for_input(Job& job) {
  job.input_copy = std::make_shared<Scratch>(scratch_parent(!job.target.launcher.empty()));
  job.target.input_path = job.input_copy->new_path();
}

// The program runs many times, and a pipe can be read only once.
void take_input(const std::string& path, Job& job) {
  job.target.input_name = path;
  std::error_code ignored;
  if (!is_stream(path) || std::filesystem::is_directory(path, ignored)) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file || std::filesystem::is_directory(path, ignored))
      throw UserError(fmt::format("cannot read the file {}. Check --stdin.", path));
    job.target.input_path = std::filesystem::absolute(path);
    return;
  }
  make_room_for_input(job);
  replace_file(job.target.input_path,
               [&](const ByteSink& sink) { stream_file(path, "input", limits::kLogBytes, sink); });
}

// A file or a pipe. A terminal could not be read again in each run.
void take_standard_input(const Options& options, Job& job) {
  constexpr const char* kInput = "/proc/self/fd/0";
  std::error_code error;
  if (std::filesystem::is_fifo(kInput, error)) {
    make_room_for_input(job);
    keep_piped_input_in(job.target.input_path);
    // A journal has to know the input, and a launcher's nodes can be given only a file.
    if (options.has("journal") || options.has("launcher")) read_piped_input_ahead(job.target.input_path);
  } else if (std::filesystem::is_regular_file(kInput, error)) {
    const std::filesystem::path file = std::filesystem::canonical(kInput, error);
    const off_t offset = ::lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (!error && offset == 0) return take_input(file, job);
    // The input is a here-document, or the shell has read some of it.
    make_room_for_input(job);
    std::ofstream(job.target.input_path) << std::ifstream(kInput).seekg(offset).rdbuf();
  }
}

}  // namespace

void add_selection_options(Options& options) {
  options.add_value("kernel", "REGEX", "profile only the kernels whose names match");
  options.add_value("skip-kernel", "REGEX", "leave out the kernels whose names match");
  options.add_repeatable("nvtx-include", "RANGE", "profile only the launches in this NVTX range");
  options.add_choice("profile-from-start", "on|off", "with off, wait for the program's cudaProfilerStart",
                     {"on", "off", "yes", "no"});
  options.add_value("launch-skip", "N", "pass over the first N of those launches");
  options.add_value("per-kernel", "N", "then profile N launches of each kernel and shape");
  options.add_value("launch-count", "N", "and N launches at most in all");
  options.add_flag("kill", "end the program after the last of --launch-count");
  options.add_value("stdin", "FILE",
                    "the program's input in every run (default: a file or a pipe on standard input)");
}

void take_selection(const Options& options, Job& job) {
  Selection& selection = job.target.selection;
  if (options.has("kernel")) selection.kernel = options.text("kernel");
  if (options.has("skip-kernel")) selection.skip_kernel = options.text("skip-kernel");
  if (options.has("nvtx-include")) selection.nvtx_include = options.texts("nvtx-include");
  if (options.has("profile-from-start")) {
    const std::string choice = options.choice("profile-from-start");
    selection.profile_from_start = choice == "on" || choice == "yes";
  }
  if (options.has("launch-skip"))
    selection.launch_skip =
        options.text("launch-skip") == "0" ? 0 : options.count("launch-skip", kMostLaunches).value_or(0);
  if (options.has("per-kernel")) selection.per_kernel = options.count("per-kernel", kMostLaunches);
  if (options.has("launch-count")) selection.launch_count = options.count("launch-count", kMostLaunches);
  if (options.has("kill")) selection.kill = true;
  check_selection(selection);
  if (selection != Selection{} && job.target.program.empty()) {
    throw UserError(fmt::format("{} chooses among a program's launches. Give the program after --.",
                                selection_words(selection).front()));
  }
  if (!options.has("stdin")) {
    if (!job.target.program.empty()) take_standard_input(options, job);
    return;
  }
  if (job.target.program.empty() && job.target.run.empty())
    throw UserError("--stdin is a program's input. Give the program after --.");
  take_input(options.text("stdin"), job);
}

}  // namespace metric_bisect
