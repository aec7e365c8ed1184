// Reads one of a profiler's exports, in whichever layout it has.
#pragma once

#include <memory>

#include "tables/layout_translator.h"
#include "tables/profiler_csv.h"

namespace metric_bisect {

class ExportReader {
 public:
  explicit ExportReader(const CsvOptions& options);
  ExportReader(const ExportReader&) = delete;
  ExportReader& operator=(const ExportReader&) = delete;
  ~ExportReader() = default;

  // UTF-8, in pieces of any size.
  void feed(std::string_view text) { csv_.feed(text); }
  // Nothing if the text has no launches.
  std::optional<CsvReading> finish();
  // "source" or "session", if the text is a page of ncu's that never has launches. Otherwise empty.
  const std::string& other_page() const { return other_page_; }

 private:
  void take_other_line(std::string_view line);

  ProfilerCsvReader csv_;
  ProfilerCsvReader translated_;
  std::vector<std::unique_ptr<LayoutTranslator>> translators_;
  std::string other_page_;
  std::function<void(std::string_view)> on_other_line_;
};

}  // namespace metric_bisect
