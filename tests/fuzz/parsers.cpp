// A libFuzzer target for each parser that the project wrote. FUZZ_PARSER chooses one. Any input must give a
// result or a UserError.
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>

#include "base/error.h"
#include "base/installation.h"
#include "base/text_decoder.h"
#include "command_line/typed_command.h"
#include "lint/plan_file.h"
#include "model/list_syntax.h"
#include "model/metric_list.h"
#include "process/runner.h"
#include "report/groups.h"
#include "report/html.h"
#include "report/markdown.h"
#include "report/redact.h"
#include "rules/classifier.h"
#include "rules/rule_file.h"
#include "store/documents.h"
#include "store/journal.h"
#include "support/planted.h"
#include "tables/export_reader.h"
#include "tables/kernel_summary.h"
#include "tables/profiler_csv.h"

namespace metric_bisect {
namespace {

void fuzz_report(const std::string& text) {
  const Report report = parse_report(text, "fuzz");
  to_html(report, "fuzz", "{}");
  to_markdown(redacted(report), "fuzz");
  const std::string written = report_to_json(report);
  if (report_to_json(parse_report(written, "again")) != written)
    throw std::logic_error("a report changed when it was read again");
  groups_as_script(report);
}

void fuzz_csv(const std::string& text) {
  ExportReader reader({.run = "fuzz"});
  reader.feed(text);
  const Table table = reader.finish().value_or(CsvReading{}).table;
  const Merged merged = merge({{"a", table}, {"b", table}}, Origin::exports);
  if (merged.unmatched() != 0) throw std::logic_error("a table does not match itself");
  const auto discard = [](std::string_view /*bytes*/) {};
  write_csv(merged, TableKind::launches, discard);
  write_json(summarise_kernels(merged), TableKind::kernels, discard);
}

void fuzz_journal(const std::string& text) {
  static Runner runner;
  const ScratchFolder folder(runner.scratch());
  const Journal journal(folder.write("journal", text), {});
}

void fuzz_command(const std::string& text) {
  // With no '@', no file is read.
  const Strings words = split("profiler " + replace_all(text, "@", ""), " ");
  for (const Backend* backend : all_backends()) {
    if (backend->command_line)
      parse_command(with_options_from_help(backend->command_line->grammar, text), words, 0)
          .without({"print-"});
  }
}

const std::map<std::string, std::function<void(const std::string&)>> kParsers{
    {"list",
     [](const std::string& text) {
       if (!is_plain_list(text)) names_within_syntax(text);
       read_first_column(text, false);
       parse_list_file(decode_text(text));
     }},
    {"log", [](const std::string& text) { classify(planted::stock_rules(), text); }},
    {"rules", [](const std::string& text) { parse_rule_file(text, "fuzz"); }},
    {"plan", [](const std::string& text) { parse_plan(text, "fuzz"); }},
    {"csv", fuzz_csv},
    {"report", fuzz_report},
    {"journal", fuzz_journal},
    {"command", fuzz_command},
};

}  // namespace
}  // namespace metric_bisect

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto& parser = metric_bisect::kParsers.at(metric_bisect::environment_variable("FUZZ_PARSER"));
  try {
    parser(std::string(data, data + size));
  } catch (const metric_bisect::UserError&) {
    return 0;
  }
  return 0;
}
