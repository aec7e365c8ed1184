#include "cli/script_shim.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/descriptor.h"
#include "base/files.h"
#include "base/installation.h"
#include "command_line/typed_command.h"
#include "environment/variables.h"
#include "gpu/protocol.h"
#include "process/runner.h"
#include "profilers/backend.h"
#include "profilers/scripts.h"
#include "profilers/wrapper.h"
#include "store/documents.h"

namespace metric_bisect {
namespace {

constexpr double kLongestDiagnosisSeconds = 7 * 24 * 3600;
// The script must not go on to use a report that was never made. It is ended long before this.
constexpr std::chrono::seconds kLongestWaitForEnd{90};
constexpr int kStatusOfBadInput = 2;

class Shim {
 public:
  explicit Shim(Strings words) : folder_(environment_variable(kShimVariable)), words_(std::move(words)) {
    words_[0] = std::filesystem::path(words_[0]).filename();
  }

  int run() {
    Target target;
    take_program(words_, words_, target);
    // A launcher may start another script, which has to find the links too.
    if (!starts_a_profile(target)) return become(words_);
    leave_the_script();
    // A script may start several at once, and they would fight over the counters.
    const Descriptor lock(::open(file(shim_file::kOptions).c_str(), O_RDWR | O_CLOEXEC));
    ::flock(lock.get(), LOCK_EX);
    if (!std::filesystem::exists(file(shim_file::kDone))) {
      const int status = diagnose();
      const std::optional<Report> report =
          status == 0 ? std::optional(load_report(file(shim_file::kReport))) : std::nullopt;
      // The script goes on, and needs this command's output. The diagnosis has left the files that it names,
      // and has printed nothing.
      if (report && report->verdict.is_ok())
        return names_a_file(target) ? 0 : become(with_clocks_left_alone(target));
      replace_file(file(shim_file::kDone), "");
    }
    std::this_thread::sleep_for(kLongestWaitForEnd);
    return 1;
  }

 private:
  std::string file(const char* name) const { return folder_ + "/" + name; }

  // As opposed to asking for a version, or reading a report.
  bool starts_a_profile(const Target& target) const {
    if (target.typed_command.empty()) return false;
    const Grammar& grammar = command_line_of(backend_of(target)).grammar;
    const TypedCommand command = parse_command(grammar, words_, target.wrapper.size());
    const bool only_asks =
        std::any_of(command.options.begin(), command.options.end(), [&](const TypedOption& option) {
          return Grammar::is_among(option.name,
                                   {"help", "version", "list-", "query-", "import", "import-profile"});
        });
    const bool has_subcommand = grammar.subcommand.empty() || command.profiler.size() > 1;
    return has_subcommand && !only_asks && (!command.program.empty() || !command.options.empty());
  }

  bool names_a_file(const Target& target) const {
    const Grammar& grammar = command_line_of(backend_of(target)).grammar;
    const TypedCommand command = parse_command(grammar, words_, target.wrapper.size());
    return command.without(grammar.named(Role::names_a_file)).options.size() < command.options.size();
  }

  Strings with_clocks_left_alone(const Target& target) const {
    if (target.profiler != ProfilerKind::ncu) return words_;
    return parse_command(command_line_of(backend_of(target)).grammar, words_, target.wrapper.size())
        .with("clock-control", "none")
        .words();
  }

  Strings path_without_links() const {
    Strings entries = split(environment_variable("PATH"), ":");
    std::erase(entries, file(shim_file::kLinks));
    return entries;
  }

  void leave_the_script() const {
    ::setenv("PATH", join(path_without_links(), ":").c_str(), 1);
    ::unsetenv(kShimVariable);
  }

  int become(Strings words) const {
    std::vector<char*> arguments;
    for (auto& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    for (const auto& folder : path_without_links())
      ::execv((folder + "/" + words[0]).c_str(), arguments.data());
    std::fputs((words[0] + ": command not found\n").c_str(), stderr);
    constexpr int kNotFound = 127;
    return kNotFound;
  }

  static bool is_one_of_several_ranks() {
    return std::any_of(kRankVariables.begin(), kRankVariables.end(), [](const RankVariables& names) {
      return !environment_variable(names.rank).empty() &&
             parse_integer(environment_variable(names.job_size)) > 1;
    });
  }

  // Returns its exit status.
  int diagnose() const {
    std::string errors = fmt::format(
        "metric-bisect: each rank runs {0} from inside the script, so no one of them can be diagnosed by "
        "itself. "
        "Give the launcher and the profiler together: metric-bisect diagnose -- mpirun -n 2 {0} OPTIONS "
        "./app\n",
        words_[0]);
    int status = kStatusOfBadInput;
    if (!is_one_of_several_ranks()) {
      Strings command{std::filesystem::read_symlink("/proc/self/exe"), "diagnose", "--out",
                      file(shim_file::kReport)};
      append(command, split(read_bytes(file(shim_file::kOptions), "options", limits::kListBytes),
                            std::string_view("\0", 1)));
      command.emplace_back("--");
      append(command, words_);
      std::filesystem::remove(file(shim_file::kReport));
      errors.clear();
      std::error_code ignored;
      const bool has_input = std::filesystem::is_regular_file("/dev/stdin", ignored) ||
                             std::filesystem::is_fifo("/dev/stdin", ignored);
      const Watch watch{.on_stream = [&](Stream stream, std::string_view bytes) {
        errors += stream == Stream::errors ? bytes : "";
      }};
      status = Runner()
                   .run({.words = command, .input_path = has_input ? "/dev/stdin" : ""},
                        kLongestDiagnosisSeconds, watch)
                   .ending.code;
    }
    replace_file(file(shim_file::kErrors), errors);
    replace_file(file(shim_file::kFolder), std::filesystem::current_path().string());
    replace_file(file(shim_file::kStatus), std::to_string(status));
    return status;
  }

  std::string folder_;
  Strings words_;
};

}  // namespace

Strings shim_names() {
  Strings names = profiler_program_names();
  append(names, {"mpirun", "mpiexec", "srun", "torchrun"});
  return names;
}

bool is_run_as_shim(const Strings& words) {
  return !words.empty() && contains(shim_names(), std::filesystem::path(words[0]).filename().string()) &&
         !environment_variable(kShimVariable).empty();
}

int run_shim(const Strings& words) { return Shim(words).run(); }

}  // namespace metric_bisect
