// The files that a profiler's command names. A probe writes them in its own folder, and only the run that
// delivers the data has them moved to the user's places.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "command_line/typed_command.h"
#include "process/scratch.h"
#include "profilers/backend.h"
#include "tables/probe_result.h"

namespace metric_bisect {

class NamedFiles {
 public:
  explicit NamedFiles(const CommandLine& profiler) : profiler_(profiler) {}

  // The existing file that the option would write, or empty.
  std::string existing_file(const TypedOption& option) const;
  // The option with a name that no file has. With a `run`, the name differs from those of the other runs.
  TypedOption with_fresh_name(const TypedOption& option, std::size_t run = 0) const;
  TypedCommand numbered(TypedCommand command, std::size_t run) const;
  // With the option that replaces its report, where there is no such file yet. The printed command then works
  // again after the tested one has written it.
  TypedCommand repeatable(const TypedCommand& command) const;

  // Sends the files to the folder. A place that the profiler would refuse is left as it was typed, so that it
  // does.
  TypedCommand redirected(TypedCommand command, const ScratchFolder& folder) const;
  // The files that a run of the redirected command has left.
  std::vector<KeptFile> written(const TypedCommand& command,
                                const std::shared_ptr<ScratchFolder>& folder) const;

 private:
  bool names_a_file(const TypedOption& option) const;
  bool may_replace(const TypedCommand& command, const TypedOption& option) const;

  const CommandLine& profiler_;
};

// Moves each file to its place, or to a fresh name beside it if that is taken. Returns the paths.
Strings deliver(const std::vector<KeptFile>& files);

}  // namespace metric_bisect
