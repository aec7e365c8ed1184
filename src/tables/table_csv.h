// A joined table as CSV. docs/formats.md lists the columns.
#pragma once

#include "base/files.h"
#include "tables/merge.h"

namespace metric_bisect {

enum class TableKind { launches, plain, kernels };

constexpr auto kTableKindNames = enum_names<TableKind>(
    {{TableKind::launches, "launches"}, {TableKind::plain, "plain"}, {TableKind::kernels, "kernels"}});

Strings flag_names(RowFlags flags);
Strings csv_header(const Merged& merged, TableKind kind);
// For `kernels`, the table has been summarised already.
void write_csv(const Merged& merged, TableKind kind, const ByteSink& sink);

}  // namespace metric_bisect
