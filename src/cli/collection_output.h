// Writes a collection's table, and prints its summary.
#pragma once

#include <optional>
#include <string>

#include "cli/output.h"
#include "collect/joining.h"

namespace metric_bisect {

struct WrittenCollection {
  std::string path;  // empty if there was nothing to write
  bool is_whole = false;
};

// `is_whole` is false if the caller knows of something that it lacks.
WrittenCollection write_collection(Collection collection, bool is_whole, const OutputFile& file,
                                   const TableOutput& output, const RuleBase& rules);

void add_timeline_option(Options& options);

// Nothing if the option was not given. Make it before any work.
std::optional<OutputFile> timeline_file(const Options& options, const Arguments& arguments);

// Says what it wrote on stderr.
WrittenCollection save_timeline(const std::optional<TracedRun>& run, const OutputFile& file);

}  // namespace metric_bisect
