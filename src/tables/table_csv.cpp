#include "tables/table_csv.h"

#include <algorithm>
#include <unordered_map>

#include "model/kernel_name.h"
#include "tables/csv.h"

namespace metric_bisect {
namespace {

bool has_ranks_column(const Merged& merged) {
  return std::any_of(merged.table.rows.begin(), merged.table.rows.end(),
                     [](const Row& row) { return row.has_several_ranks(); });
}

}  // namespace

Strings csv_header(const Merged& merged, TableKind kind) {
  const std::vector<Column>& columns = merged.table.columns;
  Strings header{"device", "kernel", "grid", "block", kind == TableKind::kernels ? "launches" : "occurrence"};
  for (const Column& column : columns) header.push_back(column.name);
  for (std::size_t i = 0; i < columns.size() && kind == TableKind::launches; ++i)
    append(header, {"unit:" + columns[i].name, "run:" + columns[i].name});
  append(header, {"missing_from", "launch", "process", "stream", "nvtx_range", "registers", "shared_memory",
                  "flags", "rank", "unsampled", "incomplete"});
  if (has_ranks_column(merged)) header.emplace_back("ranks");
  if (kind != TableKind::kernels) return header;
  header.emplace_back("short_name");
  for (const Column& column : columns) header.push_back("unit:" + column.name);
  return header;
}

Strings flag_names(RowFlags flags) {
  Strings names;
  for (const auto& [flag, name] : kRowFlagNames) {
    if (flags.has(flag)) names.emplace_back(name);
  }
  return names;
}

void write_csv(const Merged& merged, TableKind kind, const ByteSink& sink) {
  sink(format_record(csv_header(merged, kind)));
  const std::vector<Column>& columns = merged.table.columns;
  std::string record;
  const auto add = [&](std::string_view cell) {
    append_cell(cell, record);
    record += ',';
  };
  for (std::size_t i = 0; i < columns.size() && kind == TableKind::launches; ++i) {
    add(columns[i].unit);
    add(columns[i].run);
  }
  const std::string labels = record;
  const bool lists_ranks = has_ranks_column(merged);
  // The key keeps the text, so that no other takes its address.
  std::unordered_map<const std::string*, std::pair<SharedText, std::string>> kernel_cells;
  merged.for_each_row([&](const Row& row, std::size_t occurrence, const Strings& missing_from) {
    const auto [kernel, is_new] = kernel_cells.try_emplace(&row.kernel.get(), row.kernel, "");
    if (is_new) append_cell(row.kernel.get(), kernel->second.second);
    record.clear();
    add(row.device);
    record.append(kernel->second.second).append(1, ',');
    add(row.grid);
    add(row.block);
    add(std::to_string(kind == TableKind::kernels ? row.launches : occurrence));
    for (std::size_t column = 0; column < columns.size(); ++column) add(row.values[column]);
    record += labels;
    add(join(missing_from, " + "));
    for (const std::string* cell : {&row.launch, &row.process, &row.stream, &row.nvtx_range.get(),
                                    &row.registers.get(), &row.shared_memory.get()}) {
      add(*cell);
    }
    add(join(flag_names(row.flags), " "));
    add(row.has_several_ranks() ? "" : row.rank.get());
    add(row.unsampled == 0 ? "" : std::to_string(row.unsampled));
    add(merged.is_incomplete ? "yes" : "");
    if (lists_ranks) add(row.has_several_ranks() ? row.rank.get() : "");
    if (kind == TableKind::kernels) {
      add(short_name(row.kernel.get()));
      for (const Column& column : columns) add(column.unit);
    }
    record.back() = '\n';
    sink(record);
  });
}

}  // namespace metric_bisect
