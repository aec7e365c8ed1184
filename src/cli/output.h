// Where the commands' results go.
#pragma once

#include <string>

#include "cli/options.h"
#include "model/report.h"
#include "tables/table_csv.h"

namespace metric_bisect {

// Refuses, before any work, an --out that cannot be written or that is one of the inputs.
void check_out(const Options& options, Strings inputs, const char* option = "out");

// The formats that need a plan.
const Strings& group_formats();
void add_group_format_options(Options& options);
// For ncu-args this writes the files, and gives the commands that use them.
std::string format_groups(const Report& report, const std::string& format, const Options& options);

void add_table_options(Options& options);
TableKind table_kind(const Options& options);
// To --out, or else to stdout, with what did not match on stderr.
void write_table(const Merged& merged, TableKind kind, const Options& options);
// The table of launches to a file, as JSON if its name ends in .json.
void save_table(const Merged& merged, const std::string& path, bool stdout_is_taken);

}  // namespace metric_bisect
