#include "triage/open_runs.h"

#include <algorithm>
#include <cstring>

#include "base/strings.h"

namespace metric_bisect {
namespace {

struct RunMarks {
  std::string_view start;
  std::string_view end;
};

// ncu puts the process's id after each of its marks.
constexpr std::array<RunMarks, 3> kRunMarks{
    {{"Connected to process ", "Disconnected from process "},
     {".qdstrm'", "Generated:"},
     {"Completed Stage: Warm Up", "Completed Stage: Post Processing"}}};
constexpr std::size_t kMostOpenRuns = 4096;
constexpr std::size_t kBytesAroundAMark = 200;

// memmem keeps its speed where the mark's first letter is common.
std::size_t place_of(std::string_view mark, std::string_view text, std::size_t from) {
  const void* found = memmem(text.data() + from, text.size() - from, mark.data(), mark.size());
  return found == nullptr ? text.size()
                          : static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

std::string line_around(std::string_view text, std::size_t at) {
  const std::string_view before =
      text.substr(at - std::min(at, kBytesAroundAMark), std::min(at, kBytesAroundAMark));
  const std::string_view after = text.substr(at, kBytesAroundAMark);
  return std::string(before.substr(before.find_last_of("\r\n") + 1))
      .append(after.substr(0, after.find_first_of("\r\n")));
}

std::string_view number_after(std::string_view mark, std::string_view line) {
  line.remove_prefix(line.find(mark) + mark.size());
  return line.substr(0, line.find_first_not_of("0123456789"));
}

}  // namespace

void OpenRuns::feed(std::string_view bytes) {
  pending_ += decoder_.decode(bytes, false);
  std::size_t whole = pending_.rfind('\n') + 1;
  if (pending_.size() - whole > kBytesAroundAMark * kBytesAroundAMark) whole = pending_.size();
  read(std::string_view(pending_).substr(0, whole));
  pending_.erase(0, whole);
}

void OpenRuns::read(std::string_view lines) {
  for (std::size_t kind = 0; kind < runs_.size(); ++kind) {
    const RunMarks& marks = kRunMarks.at(kind);
    Runs& runs = runs_.at(kind);
    std::size_t start = place_of(marks.start, lines, 0);
    std::size_t end = place_of(marks.end, lines, 0);
    while (start != end) {
      if (start < end) {
        if (runs.open.size() < kMostOpenRuns) runs.open.push_back(line_around(lines, start));
        start = place_of(marks.start, lines, start + 1);
        continue;
      }
      const std::string_view id = number_after(marks.end, lines.substr(end));
      const auto own = std::find_if(runs.open.begin(), runs.open.end(), [&](const std::string& line) {
        return number_after(marks.start, line) == id;
      });
      // A wrap may have cut the id.
      if (!runs.open.empty()) runs.open.erase(own == runs.open.end() ? runs.open.begin() : own);
      runs.has_ended_once = true;
      end = place_of(marks.end, lines, end + 1);
    }
  }
}

std::string OpenRuns::finish() {
  pending_ += decoder_.decode({}, true);
  read(pending_);
  pending_.clear();
  for (const Runs& runs : runs_) {
    if (runs.has_ended_once && !runs.open.empty()) return runs.open.front();
  }
  return {};
}

}  // namespace metric_bisect
