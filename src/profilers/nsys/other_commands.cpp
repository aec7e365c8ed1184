#include "profilers/nsys/other_commands.h"

#include "command_line/typed_command.h"
#include "profilers/backend.h"

namespace metric_bisect {
namespace {

// nsys ignores all of nvprof's other options.
TypedCommand from_nvprof(const Strings& words, std::size_t wrapper_words) {
  Grammar grammar = command_line_of(backend_of(ProfilerKind::nvprof)).grammar;
  for (const char* name : {"annotate-mpi", "cpu-profiling", "cpu-thread-tracing"})
    grammar.row_for(name).takes = Takes::value;
  const TypedCommand old = parse_command(grammar, words, wrapper_words);
  const std::string mpi = old.value_of("annotate-mpi");
  const bool has_mpi = !mpi.empty() && mpi != "off";
  Strings kinds{"cuda", "nvtx"};
  if (old.value_of("cpu-thread-tracing") == "on") kinds.emplace_back("osrt");
  if (has_mpi) kinds.emplace_back("mpi");

  TypedCommand command{.wrapper = old.wrapper, .profiler = old.profiler, .program = old.program};
  command = command.with("trace", join(kinds, ",")).with("stats", "true");
  if (old.value_of("cpu-profiling") != "on") command = command.with("sample", "none");
  if (has_mpi) command = command.with("mpi-impl", mpi);
  if (old.value_of("profile-from-start") == "off")
    command = command.with("capture-range", "cudaProfilerApi").with("capture-range-end", "repeat");
  if (old.has("timeout")) command = command.with("duration", old.value_of("timeout"));
  if (old.has("export-profile")) command = command.with("output", old.value_of("export-profile"));
  return old.has("force-overwrite") ? command.with("force-overwrite", "true") : command;
}

// `nsys profile` takes the options of both, and has no use for a session.
TypedCommand from_session(const Strings& words, std::size_t wrapper_words) {
  Grammar grammar = command_line_of(backend_of(ProfilerKind::nsys)).grammar;
  const Strings sessions{"session", "session-new"};
  for (const auto& name : sessions) grammar.row_for(name).takes = Takes::value;
  return parse_command(grammar, words, wrapper_words).without(sessions);
}

}  // namespace

std::optional<Strings> matching_profile_command(const Target& target) {
  Strings words = target.typed_command;
  const std::size_t place = target.wrapper.size() + 1;
  if (place >= words.size() || !contains(Strings{"nvprof", "launch", "start"}, words[place]))
    return std::nullopt;
  const bool is_nvprof = words[place] == "nvprof";
  words.erase(words.begin() + static_cast<std::ptrdiff_t>(place));
  TypedCommand command = (is_nvprof ? from_nvprof : from_session)(words, target.wrapper.size());
  command.profiler.emplace_back("profile");
  if (command.program.empty()) command.program = {"./app"};
  return command.words();
}

}  // namespace metric_bisect
