#include "scripts/shim.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/files.h"
#include "base/installation.h"
#include "profilers/containers.h"
#include "profilers/wrapper.h"
#include "scripts/call.h"

namespace metric_bisect {
namespace {

// The files in the shim's folder, besides the calls.
constexpr const char* kLinks = "metric-bisect-shim";
constexpr const char* kLinker = "metric-bisect-link";  // this program too. It makes the links.
constexpr const char* kPrograms = "programs";          // for each link, one to the program that it hides
constexpr const char* kStartUp = "start-up.sh";
constexpr const char* kUsersStartUp = "users-start-up";  // the value that BASH_ENV had
constexpr const char* kCallTimeout = "timeout";

// bash reads this first. `module load` and the like put a folder in front of the links, or bring a new
// profiler. PATH is the script's own, so the linker prints commands that put the links in bash's table of
// programs. The trap's own commands must not show under `set -x`, or change $_.
constexpr const char* kStartUpText = R"sh(_metric_bisect_path=
case ${{PATH-}} in {links}:*) _metric_bisect_path=$PATH ;; esac
_metric_bisect_link() {{
  _metric_bisect_path=${{PATH-}}
  [ -x {linker} ] && eval "$({linker})" || return 0
}}
trap '{{ [[ ${{PATH-}} == "$_metric_bisect_path" ]] || _metric_bisect_link "$_"; }} 2>/dev/null' DEBUG
)sh";

// A script finds a toolkit's other files by giving `command -v ncu` to one of these.
Strings path_tool_names() { return {"dirname", "readlink", "realpath"}; }

Strings profiler_program_names() {
  Strings names;
  for (const Backend* backend : all_backends()) {
    if (backend->command_line) append(names, backend->command_line->program_names);
  }
  return names;
}

std::string first_on_path(const std::string& path, const std::string& name) {
  for (const auto& place : split(path, ":")) {
    if (!contains(place, kLinks) && !find_program(place + "/" + name).empty()) return place + "/" + name;
  }
  return {};
}

// A script may ask whether a program is installed, so only those that are get a link. A launcher gets one so
// that its words are recorded with the profiler's. Returns the names that have a link.
Strings link_programs(const std::filesystem::path& folder, const std::string& path) {
  Strings linked;
  const auto link = [&](const Strings& names) {
    for (const auto& name : names) {
      const std::string program = first_on_path(path, name);
      if (program.empty()) continue;
      std::error_code ignored;
      std::filesystem::create_symlink(folder / kLinker, folder / kLinks / name, ignored);
      std::filesystem::remove(folder / kPrograms / name, ignored);
      std::filesystem::create_symlink(program, folder / kPrograms / name, ignored);
      linked.push_back(name);
    }
  };
  link(profiler_program_names());
  link({"mpirun", "mpiexec", "srun", "torchrun"});
  link(container_programs());
  if (!linked.empty()) link(path_tool_names());
  return linked;
}

std::string without_links(const std::filesystem::path& folder) {
  const std::string entry = ":" + (folder / kLinks).string() + ":";
  std::string path = ":" + environment_variable("PATH") + ":";
  while (contains(path, entry)) path = replace_all(path, entry, ":");
  return path.substr(1, std::max<std::size_t>(path.size(), 2) - 2);
}

// The profiler, and so the user's program, gets the variables that it would have got with no shim.
void restore_variables(const std::filesystem::path& folder) {
  setenv("PATH", without_links(folder).c_str(), 1);
  unsetenv("_metric_bisect_path");
  for (const auto& [name, value] : environment_of({})) {
    if (contains(value, kLinks)) setenv(name.c_str(), without_shim(folder, value).c_str(), 1);
  }
  if (environment_variable("BASH_ENV") != (folder / kStartUp).string()) return;
  const std::string own = read_if_present(folder / kUsersStartUp);
  own.empty() ? unsetenv("BASH_ENV") : setenv("BASH_ENV", own.c_str(), 1);
}

Strings with_clocks_left_alone(Strings words, const ProfilerCommand& command) {
  if (command.backend->kind != ProfilerKind::ncu) return words;
  const auto options = words.begin() + static_cast<std::ptrdiff_t>(command.parts.wrapper.size()) + 1;
  const auto own = std::find_if(options, words.end(),
                                [](const std::string& word) { return word.starts_with("--clock-c"); });
  const bool is_set = command.parts.has("clock-control");
  // ncu refuses the option if it comes twice.
  if (own == words.end() && !is_set) {
    words.insert(options, {"--clock-control", "none"});
  } else if (own != words.end() && is_set && (contains(*own, "=") || own + 1 != words.end())) {
    (contains(*own, "=") ? *own : own[1]) = contains(*own, "=") ? "--clock-control=none" : "none";
  }
  return words;
}

// As in `docker run IMAGE sh -c 'ncu ./app'`.
bool hands_a_profiler_to_a_container(const Strings& words) {
  const RE2 call(fmt::format(R"((?:^|[\s;&|(/])(?:{}) )", join(profiler_program_names(), "|")), RE2::Latin1);
  return contains(container_programs(), words[0]) &&
         std::any_of(words.begin(), words.end(),
                     [&](const std::string& word) { return RE2::PartialMatch(word, call); });
}

// The script must go on as it would alone, so a record that cannot be saved is only missing.
void save_if_possible(const RecordedCall& call, const std::string& path) {
  try {
    save_call(call, path);
  } catch (const std::exception&) {
    return;
  }
}

[[noreturn]] void run_shim(const std::filesystem::path& folder, const Strings& words) {
  const std::string program = first_on_path(environment_variable("PATH"), words[0]);
  if (contains(path_tool_names(), words[0])) {
    Strings real_words;
    for (const auto& word : words) real_words.push_back(without_shim(folder, word));
    become(program, real_words);
  }
  const std::optional<ProfilerCommand> command = profiler_command_in(words);
  // A launcher may start another script, which has to find the links too.
  if (!command && !hands_a_profiler_to_a_container(words)) become(program, words);
  restore_variables(folder);

  const std::string stem =
      folder /
      fmt::format("{:020}-{}", std::chrono::system_clock::now().time_since_epoch().count(), getpid());
  std::error_code ignored;
  RecordedCall call{words, std::filesystem::current_path(ignored), environment_of({}), place_of_process(),
                    stem + ".input"};
  if (command) call.files_before = stamps_of_files(*command);
  save_if_possible(call, stem + kCallExtension);

  call.result = relay(program, command ? with_clocks_left_alone(words, *command) : words, call.input_path,
                      std::strtod(read_if_present(folder / kCallTimeout).c_str(), nullptr));
  call.has_ended = true;
  if (command) call.files_after = stamps_of_files(*command);
  if (const std::string log = command ? command->parts.value_of("log-file") : "";
      call.files_after != call.files_before && std::filesystem::is_regular_file(log, ignored))
    call.result.output += "\n" + excerpt_of(log);
  save_if_possible(call, stem + kCallExtension);
  end_like(call.result.ending);
}

}  // namespace

Strings install_shim(const ScratchFolder& folder, const Strings& command, std::optional<double> timeout) {
  Environment environment = environment_of(command);
  for (const char* name : {kLinks, kPrograms}) make_folders(folder.path(name), "TMPDIR");
  std::filesystem::create_symlink(std::filesystem::read_symlink("/proc/self/exe"), folder.path(kLinker));
  link_programs(folder.path(), environment["PATH"]);
  folder.write(kCallTimeout, std::to_string(timeout.value_or(0)));
  const std::string& own = environment["BASH_ENV"];
  folder.write(kUsersStartUp, own);
  const std::string start_up =
      fmt::format(kStartUpText, fmt::arg("links", shell_quote(folder.path(kLinks))),
                  fmt::arg("linker", shell_quote(folder.path(kLinker)))) +
      (own.empty() ? "" : fmt::format("if [ -r {0} ]; then . {0}; fi\n", shell_quote(own)));
  return {"BASH_ENV=" + folder.write(kStartUp, start_up),
          "PATH=" + folder.path(kLinks) + ":" + environment["PATH"]};
}

std::string without_shim(const std::filesystem::path& folder, std::string text) {
  if (const std::string start_up = folder / kStartUp; contains(text, start_up))
    text = replace_all(std::move(text), start_up, read_if_present(folder / kUsersStartUp));
  const std::string links = folder / kLinks;
  if (!contains(text, links)) return text;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder / kPrograms, ignored)) {
    text = replace_all(text, links + "/" + entry.path().filename().string(),
                       std::filesystem::read_symlink(entry.path(), ignored).string());
  }
  return replace_all(text, links + ":", "");
}

std::filesystem::path program_behind_shim(const std::filesystem::path& folder, const std::string& name) {
  std::error_code ignored;
  return std::filesystem::read_symlink(folder / kPrograms / name, ignored);
}

void act_as_shim_if_linked(const Strings& words) {
  // The path that was run. The first word may be only a name.
  const std::filesystem::path link =
      reinterpret_cast<const char*>(getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)
  if (link.filename() == kLinker) {
    for (const auto& name : link_programs(link.parent_path(), environment_variable("PATH")))
      write_stdout(shell_join({"hash", "-p", link.parent_path() / kLinks / name, name}) + "\n");
    _exit(0);
  }
  // A script may have made a link of its own to the shim's.
  std::error_code ignored;
  std::filesystem::path shim = link;
  while (shim.parent_path().filename() != kLinks && std::filesystem::is_symlink(shim, ignored))
    shim = shim.parent_path() / std::filesystem::read_symlink(shim, ignored);
  if (shim.parent_path().filename() != kLinks || words.empty()) return;
  Strings command = words;
  command[0] = shim.filename();
  run_shim(shim.parent_path().parent_path(), command);
}

}  // namespace metric_bisect
