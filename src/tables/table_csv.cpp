#include "tables/table_csv.h"

#include <unordered_map>

#include "tables/csv.h"

namespace metric_bisect {
namespace {

std::string header_for(const Table& table, TableKind kind) {
  Strings header{"device", "kernel", "grid", "block", kind == TableKind::kernels ? "launches" : "occurrence"};
  for (const Column& column : table.columns) header.push_back(column.name);
  if (kind == TableKind::launches) {
    for (const Column& column : table.columns) append(header, {"unit:" + column.name, "run:" + column.name});
  }
  // Later columns go last, so that those of release 1 keep their places.
  append(header, {"missing_from", "launch", "process", "stream", "nvtx_range", "registers", "shared_memory",
                  "flags", "rank"});
  return format_record(header);
}

}  // namespace

Strings flag_names(RowFlags flags) {
  Strings names;
  for (const auto& [flag, name] : kRowFlagNames) {
    if (flags.has(flag)) names.emplace_back(name);
  }
  return names;
}

void write_csv(const Merged& merged, TableKind kind, const ByteSink& sink) {
  sink(header_for(merged.table, kind));
  std::string record;
  const auto add = [&](std::string_view cell) {
    append_cell(cell, record);
    record += ',';
  };
  if (kind == TableKind::launches) {
    for (const Column& column : merged.table.columns) {
      add(column.unit);
      add(column.run);
    }
  }
  const std::string labels = record;

  std::unordered_map<const std::string*, std::string> kernel_cells;
  for (std::size_t i = 0; i < merged.table.rows.size(); ++i) {
    const Row& row = merged.table.rows[i];
    const auto [kernel, is_new] = kernel_cells.try_emplace(&row.kernel.get());
    if (is_new) append_cell(row.kernel.get(), kernel->second);
    record.clear();
    add(row.device);
    record.append(kernel->second).append(1, ',');
    add(row.grid);
    add(row.block);
    add(std::to_string(kind == TableKind::kernels ? row.launches : merged.occurrences[i]));
    for (std::size_t column = 0; column < merged.table.columns.size(); ++column) add(row.values[column]);
    record += labels;
    add(join(merged.missing_from[i], " + "));
    for (const std::string* cell : {&row.launch, &row.process, &row.stream, &row.nvtx_range.get(),
                                    &row.registers.get(), &row.shared_memory.get()}) {
      add(*cell);
    }
    add(join(flag_names(row.flags), " "));
    add(row.rank.get());
    record.back() = '\n';
    sink(record);
  }
}

}  // namespace metric_bisect
