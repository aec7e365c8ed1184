#include "tables/export_reader.h"

#include <re2/re2.h>

namespace metric_bisect {

ExportReader::ExportReader(const std::string& run,
                           const std::function<bool(const std::string&)>& wants_column)
    : csv_({.run = run,
            .wants_column = wants_column,
            .on_other_line = [this](std::string_view line) { take_other_line(line); }}),
      translated_({.run = run, .wants_column = wants_column}) {
  const RecordSink sink = [this](const Strings& record) {
    std::string line;
    for (const auto& cell : record) line += '"' + replace_all(cell, "\"", "\"\"") + "\",";
    line.back() = '\n';
    translated_.feed(line);
  };
  translators_.push_back(translate_ncu_text(sink));
  translators_.push_back(translate_nvprof_text(sink));
  translators_.push_back(translate_transposed_csv(sink));
}

void ExportReader::take_other_line(std::string_view line) {
  static const RE2 source_page(R"re(^"?(Address|#|Line No)"?([,;\t]| {2,})\s*"?(Address"?\W+)?Source\b)re",
                               RE2::Latin1);
  static const RE2 session_page(R"(^"?(Launch|Session) Attribute)", RE2::Latin1);
  if (csv_.has_rows()) return;
  if (RE2::PartialMatch({line.data(), line.size()}, source_page)) other_page_ = "source";
  if (RE2::PartialMatch({line.data(), line.size()}, session_page)) other_page_ = "session";
  for (const auto& translator : translators_) translator->take_line(line);
}

DecimalMarkVotes ExportReader::end() {
  csv_.end_line();
  for (const auto& translator : translators_) translator->finish();
  return csv_.has_rows() ? csv_.votes() : translated_.votes();
}

std::optional<CsvReading> ExportReader::finish(const DecimalMarkVotes& elsewhere) {
  if (csv_.has_rows()) return csv_.finish(elsewhere);
  return translated_.has_rows() ? translated_.finish(elsewhere) : std::nullopt;
}

}  // namespace metric_bisect
