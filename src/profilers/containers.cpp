#include "profilers/containers.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "base/error.h"

namespace metric_bisect {
namespace {

bool names_a_container_program(const std::string& word) {
  return contains(container_programs(), std::filesystem::path(word).filename().string());
}

// The place after the image's name, or the end.
std::size_t start_of_inner_command(const Strings& command) {
  static const RE2 takes_no_value(
      "-[itdPeC]{2,}|-[itdP]|-.*=.*|--(rm|init|privileged|read-only|interactive|tty|detach|nv|nvccli|"
      "cleanenv|contain(all)?|"
      "no-home|fakeroot|writable(-tmpfs)?|root|rw)");
  auto word = std::find_if(command.begin(), command.end(), names_a_container_program);
  if (const auto dashes = std::find(word, command.end(), "--"); dashes != command.end() && *word == "kubectl")
    return static_cast<std::size_t>(dashes - command.begin()) + 1;
  word = std::find_if(word, command.end(), [](const std::string& each) {
    return contains(Strings{"run", "exec", "start"}, each);
  });
  std::size_t place = static_cast<std::size_t>(word - command.begin()) + 1;
  while (place < command.size() && command[place].starts_with('-'))
    place += RE2::FullMatch(command[place], takes_no_value) ? 1 : 2;
  return std::min(place + 1, command.size());
}

}  // namespace

const Strings& container_programs() {
  static const Strings names{"docker", "podman",  "nerdctl", "apptainer", "singularity",
                             "enroot", "kubectl", "shifter", "ch-run",    "ssh"};
  return names;
}

bool enters_a_container(const Strings& command) {
  return std::any_of(command.begin(), command.end(), [](const std::string& word) {
    return names_a_container_program(word) || word.starts_with("--container-image");
  });
}

Strings run_inside(Strings command, std::size_t latest, const Strings& ours) {
  const auto place = static_cast<std::ptrdiff_t>(std::min(start_of_inner_command(command), latest));
  command.insert(command.begin() + place, ours.begin(), ours.end());
  return command;
}

void refuse_container(const Strings& command, std::size_t latest, const Strings& invocation) {
  Strings ours(invocation.begin(), std::find(invocation.begin(), invocation.end(), "--"));
  ours.at(0) = "metric-bisect";
  ours.emplace_back("--");
  throw UserError(
      "the command runs inside a container or on another machine, which has files and variables of its own, "
      "so nothing was run. Install metric-bisect there, and run:\n  " +
      printable(shell_join(run_inside(command, latest, ours))));
}

bool shares_files_and_variables(const Strings& command) {
  static const RE2 apptainer("(.*/)?(apptainer|singularity)");
  static const RE2 isolates("-[a-zA-Z]*[cCe][a-zA-Z]*|--(contain(all)?|cleanenv|compat|no-mount|oci)(=.*)?");
  const auto program = std::find_if(command.begin(), command.end(), names_a_container_program);
  return program != command.end() && RE2::FullMatch(*program, apptainer) &&
         std::none_of(program + 1, command.end(), [](const std::string& word) {
           return names_a_container_program(word) || RE2::FullMatch(word, isolates);
         });
}

}  // namespace metric_bisect
