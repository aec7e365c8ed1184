#include "triage/arrivals.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/text_decoder.h"
#include "store/documents.h"
#include "store/triage_json.h"

namespace metric_bisect {
namespace {

// A file is known by this much of its start.
constexpr std::size_t kOpeningBytes = 65536;

// A tenth of random bytes are control characters. A log may have a few, and a long run of zeros where a
// machine went down.
bool is_text(std::string_view opening) {
  constexpr std::size_t kBytesForEachControl = 30;
  constexpr std::size_t kShortestHole = 64;
  std::size_t controls = 0;
  std::size_t holes = 0;
  for (std::size_t at = 0; at < opening.size(); ++at) {
    const char byte = opening[at];
    const std::size_t zeros =
        byte == 0 ? std::min(opening.find_first_not_of('\0', at), opening.size()) - at : 0;
    if (zeros >= kShortestHole) {
      holes += zeros;
      at += zeros - 1;
    } else if (static_cast<unsigned char>(byte) < ' ' && (byte < '\a' || byte > '\r') && byte != '\x1b') {
      ++controls;
    }
  }
  return controls * kBytesForEachControl <= opening.size() - holes;
}

// "doctor" for the format metric-bisect/doctor. Empty if the text is no document of ours.
std::string format_of(const std::string& opening) {
  static const RE2 format(R"re((?s)\A\s*\{.*?"format": *"metric-bisect/(\w+)")re", RE2::Latin1);
  std::string kind;
  RE2::PartialMatch(opening, format, &kind);
  if (opening.starts_with("<!doctype html>") && contains(opening, "<title>metric-bisect: ")) return "report";
  return kind;
}

std::string whole_text(const ByteSource& source) {
  std::string bytes;
  for (std::string_view piece = source(); !piece.empty(); piece = source()) {
    bytes += piece;
    if (bytes.size() > limits::kReportBytes)
      throw UserError(fmt::format("it is over the limit of {} MiB for a report.",
                                  limits::kReportBytes / limits::kMebibyte));
  }
  return decode_text(bytes);
}

void visit_arrival(const std::string& path, const ByteSource& rest, const ArrivalVisitor& visitor) {
  std::string start;
  bool has_ended = false;
  while (!has_ended && start.size() < kOpeningBytes) {
    const std::string_view piece = rest();
    start += piece;
    has_ended = piece.empty();
  }
  bool is_at_start = true;
  const ByteSource source = [&]() -> std::string_view {
    if (std::exchange(is_at_start, false)) return start;
    return has_ended ? "" : rest();
  };
  const std::string opening = decode_text(std::string_view(start).substr(0, kOpeningBytes));
  if (opening.starts_with(kBundleListOpening) || path.ends_with(std::string("/") + kBundleImageName)) return;
  if (!is_text(opening)) {
    const bool is_report = path.ends_with("-rep");
    return visitor.on_skipped(
        {path, is_report ? "it is not text. Give what the profiler printed, and not its report."
                         : "it is not text."});
  }
  const std::string format = format_of(opening);
  if (format == "doctor") return visitor.on_checkups(path, parse_checkups(whole_text(source), path));
  if (format == "report") return visitor.on_report(path, parse_report(whole_text(source), path));
  // An earlier answer quotes the logs, and would count them again.
  if (!format.empty() || opening.starts_with("path,verdict,rule,") ||
      (opening.starts_with("## metric-bisect: ") && !contains(opening, "### Versions")))
    return visitor.on_skipped({path, "it is an answer of metric-bisect's, and no log."});
  visitor.on_log(path, source);
}

}  // namespace

void visit_arrivals(const std::string& path, const ArrivalVisitor& visitor) {
  visit_files(
      path, {[&](const std::string& name, const ByteSource& source) { visit_arrival(name, source, visitor); },
             visitor.on_skipped});
}

}  // namespace metric_bisect
