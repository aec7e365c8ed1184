#include "tables/export_reader.h"

#include <re2/re2.h>

namespace metric_bisect {

ExportReader::ExportReader(const CsvOptions& options)
    : csv_({.run = options.run,
            .wants_column = options.wants_column,
            .on_other_line = [this](std::string_view line) { take_other_line(line); }}),
      translated_({.run = options.run, .wants_column = options.wants_column}),
      on_other_line_(options.on_other_line) {
  const RecordSink sink = [this](const Strings& record) {
    std::string line;
    for (const auto& cell : record) line += '"' + replace_all(cell, "\"", "\"\"") + "\",";
    line.back() = '\n';
    translated_.feed(line);
  };
  translators_.push_back(translate_ncu_text(sink));
  translators_.push_back(translate_nvprof_text(sink));
  translators_.push_back(translate_nsys_summary(sink));
  translators_.push_back(translate_nsys_trace(sink));
  translators_.push_back(translate_transposed_csv(sink));
}

void ExportReader::take_other_line(std::string_view line) {
  static const RE2 source_page(R"re(^"?(Address|#|Line No)"?([,;\t]| {2,})\s*"?(Address"?\W+)?Source\b)re",
                               RE2::Latin1);
  static const RE2 session_page(R"(^"?(Launch|Session) Attribute)", RE2::Latin1);
  if (on_other_line_) on_other_line_(line);
  if (csv_.has_rows()) return;
  if (RE2::PartialMatch({line.data(), line.size()}, source_page)) other_page_ = "source";
  if (RE2::PartialMatch({line.data(), line.size()}, session_page)) other_page_ = "session";
  for (const auto& translator : translators_) translator->take_line(line);
}

std::optional<CsvReading> ExportReader::finish() {
  csv_.end_line();
  for (const auto& translator : translators_) translator->finish();
  if (csv_.has_rows()) return csv_.finish();
  return translated_.has_rows() ? translated_.finish() : std::nullopt;
}

}  // namespace metric_bisect
