// Our own activity trace, as a profiler. It needs no counters, so it asks nothing of the GPU before it runs
// the program.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "command_line/typed_command.h"
#include "profilers/profiler.h"

namespace metric_bisect {

// For the target's program and launches. `used` is the profiler that was opened for the target, or null.
// Throws Blocked.
std::unique_ptr<Profiler> open_tracer(const Target& target, const Profiler* used, const Tools& tools);

// Where `used` is a program, this leaves rows only for the launches that it chooses, by its own rules.
// `mended` takes the place of the user's command.
void narrow_trace(const Target& target, const Profiler* used, const std::optional<TypedCommand>& mended,
                  ProbeResult& traced);

// The probe that gives ProbeResult::trace.
inline Probe trace_probe(RunSettings settings, Strings environment = {}) {
  settings.is_whole = settings.keep_table = true;
  return {{.stage = Stage::trace, .environment = std::move(environment)}, std::move(settings)};
}

}  // namespace metric_bisect
