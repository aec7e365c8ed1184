#include "triage/bundle.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/installation.h"
#include "base/limits.h"
#include "base/text_decoder.h"
#include "model/cluster.h"
#include "model/kernel_name.h"
#include "report/redact.h"
#include "report/text.h"
#include "report/text_redaction.h"
#include "report/triage_text.h"
#include "store/documents.h"
#include "store/triage_json.h"
#include "triage/arrivals.h"
#include "triage/doctor.h"
#include "triage/excerpt.h"
#include "triage/explain.h"

namespace metric_bisect {

void Bundle::add_files(const std::string& path) {
  const auto skip = [&](SkippedFile file) { left_out_.push_back(std::move(file)); };
  visit_arrivals(
      path, {.on_log = [&](const std::string& name, const ByteSource& source) { add_log(name, source); },
             .on_report = [&](const std::string& name, const Report& report) { add_report(name, report); },
             .on_checkups =
                 [&](const std::string& name, const std::vector<Checkup>& /*answers*/) {
                   skip({name, "it is an earlier answer of doctor's, and the bundle has a new one."});
                 },
             .on_skipped = skip});
  for (const SkippedFile& file : left_out_) {
    if (file.is_fault) throw UserError(to_text(file));
  }
}

// A file's own name may be private.
std::string Bundle::next_name(const char* stem, const char* extension) const {
  const auto earlier = std::count_if(items_.begin(), items_.end(),
                                     [&](const Item& item) { return item.name.starts_with(stem); });
  return fmt::format("{}-{}.{}", stem, earlier + 1, extension);
}

void Bundle::add_log(const std::string& path, const ByteSource& source) {
  std::string bytes;
  for (std::string_view piece = source(); !piece.empty(); piece = source()) {
    bytes += piece;
    if (bytes.size() > limits::kBundledLogBytes)
      throw UserError(
          fmt::format("it is over the limit of {} MiB for a log in a bundle. Give its end, as `tail` does.",
                      limits::kBundledLogBytes / limits::kMebibyte));
  }
  // A colour code in the middle of a secret or a name would hide it from the search.
  std::string text;
  TerminalFilter().append(decode_text(bytes), text);
  secrets_.learn_from(split(text, "\n"));
  items_.push_back({next_name("log", "txt"), std::move(text), "a log", path, true});
}

void Bundle::add_report(const std::string& path, const Report& report) {
  secrets_.learn_from(report.invocation);
  for (const KernelSummary& kernel : report.kernels) {
    if (!report.redacted) private_names_.push_back(function_name(kernel.name));
  }
  items_.push_back({next_name("report", "json"), report_to_json(redacts_ ? redacted(report) : report),
                    fmt::format("a report ({})", name_of(report.verdict)), path});
}

std::string Bundle::cleaned(const std::string& text) const {
  std::string masked = secrets_.masked(text);
  return redacts_ ? redacted_text(std::move(masked), private_names_) : masked;
}

Checkup Bundle::cleaned(Checkup checkup) const {
  if (redacts_) checkup.machine.erase("CUDA_VISIBLE_DEVICES");
  for (MachineCheck& check : checkup.checks) {
    check.detail = cleaned(check.detail);
    for (Message& fix : check.fixes) fix = say("{}", cleaned(to_text(fix)));
  }
  return checkup;
}

void Bundle::clean_logs() {
  const auto verdict_of = [&](const std::string& text) {
    LogReader reader(rules_, secrets_, "");
    reader.feed(text);
    return std::string(name_of(reader.finish("").verdict));
  };
  for (Item& item : items_) {
    if (!item.is_log) continue;
    const std::string before = verdict_of(item.bytes);
    item.bytes = cleaned(item.bytes);
    if (redacts_) item.bytes = excerpt_of(rules_, item.bytes);
    const std::string after = verdict_of(item.bytes);
    item.description += fmt::format(
        " ({}{})", before, after == before ? "" : ", and reads as " + after + " with its names taken out");
  }
}

void Bundle::finish(std::vector<Checkup> answers, bool lists_nodes) {
  append(private_names_, {this_host(), environment_variable("USER"), environment_variable("LOGNAME")});
  for (const Checkup& answer : answers)
    append(private_names_, {answer.host, answer.host.substr(0, answer.host.find('.'))});
  clean_logs();

  std::map<std::string, std::size_t> node_numbers;
  std::vector<Item> own;
  for (Checkup& answer : answers) {
    answer = cleaned(std::move(answer));
    const std::size_t number = node_numbers.try_emplace(answer.host, node_numbers.size() + 1).first->second;
    if (redacts_ && answer.host != kUnnamedNodes)
      answer.host = lists_nodes ? fmt::format("node{}", number) : "";
    // One image is enough, and each takes more room than a node's checks.
    if (!own.empty()) answer.availability.clear();
    if (!answer.availability.empty())
      own.push_back(
          {kBundleImageName, answer.availability, "which counters this " + answer.machine["chip"] + " has"});
  }
  if (own.empty())
    left_out_.push_back({kBundleImageName, "CUPTI gives it only where the counters are open and free."});
  own.insert(own.begin(),
             {"doctor.json", checkups_to_json(answers, lists_nodes), "the checks and the versions"});
  items_.insert(items_.begin(), own.begin(), own.end());
  checks_as_text_ = to_text(answers);
}

std::string Bundle::listing() const {
  std::vector<Strings> rows{{kBundleListName, "this list, and the checks as text"}};
  for (const Item& item : items_)
    rows.push_back({item.name, item.description + (item.origin.empty() ? "" : ", from " + item.origin)});
  std::string text = format_rows(rows, "  ");
  for (const SkippedFile& file : left_out_) text += printable(fmt::format("Left out: {}\n", to_text(file)));
  text += redacts_ ? "Secrets, paths, and the names of hosts, users and kernels are taken out.\n"
                   : "Secrets are masked. Paths and names are as they were.\n";
  if (std::any_of(items_.begin(), items_.end(), [](const Item& item) { return item.is_log; }))
    text += redacts_ ? "A log keeps only the profiler's messages and the errors. An error's own words may "
                       "still name something, so read it before you send it.\n"
                     : "A log keeps all that your program printed, so read it before you send it.\n";
  return text;
}

std::string Bundle::packed() const {
  std::vector<Strings> rows;
  std::vector<PackedFile> files(1);
  for (const Item& item : items_) {
    rows.push_back({item.name, item.description});
    files.push_back({item.name, item.bytes});
  }
  files[0] = {
      kBundleListName,
      fmt::format(
          "{}{}{}. Give it to `metric-bisect explain`, or to `metric-bisect diagnose --like`.\n\n{}\n{}",
          kBundleListOpening, product_version(), redacts_ ? ", redacted" : "", format_rows(rows, "  "),
          checks_as_text_)};
  return tar_gz_of("metric-bisect-bundle", files);
}

}  // namespace metric_bisect
