#include "profilers/cupti/process_replies.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/installation.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

// A process that has stopped for --kill may hold the others up, so they are waited for only while they go on.
// A rank that is still loading its data is worth a longer wait, where the run is for its rows.
constexpr double kSecondsToWaitForOtherProcesses = 3;
constexpr double kSecondsToWaitForOtherRanks = 30;

template <class Number>
std::string text_of(const std::optional<Number>& number) {
  return number ? std::to_string(*number) : "";
}

// Where metric-bisect is itself one rank of a job, its program inherits that rank, and the others are not its
// own.
bool is_our_own_rank(const ProcessReply& reply) {
  return std::any_of(kRankVariables.begin(), kRankVariables.end(), [&](const RankVariables& names) {
    const char* size = names.local_size != nullptr && !environment_variable(names.local_size).empty()
                           ? names.local_size
                           : names.job_size;
    return environment_variable(names.rank) == reply.rank &&
           environment_variable(size) == std::to_string(reply.ranks);
  });
}

// A probe needs only to know which metrics have a value, so one row stands for all.
void fill_gaps(Row& kept, const Row& other) {
  for (std::size_t column = 0; column < other.values.size(); ++column) {
    if (kept.values[column].empty()) kept.values.set(column, other.values[column]);
  }
}

}  // namespace

std::vector<Column> columns_for(const Strings& metrics, const Strings& units) {
  std::vector<Column> columns;
  for (std::size_t i = 0; i < metrics.size(); ++i)
    columns.push_back({.name = metrics[i], .unit = i < units.size() ? as_ncu_unit(units[i]) : ""});
  return columns;
}

Row row_of(const LaunchRecord& launch) {
  Row row{.device = std::to_string(launch.device),
          .kernel = SharedText(launch.kernel),
          .grid = launch.grid,
          .block = launch.block,
          .launch = std::to_string(launch.number),
          .stream = text_of(launch.stream),
          .nvtx_range = SharedText(launch.nvtx_range),
          .registers = SharedText(text_of(launch.registers)),
          .shared_memory = SharedText(text_of(launch.shared_memory)),
          .flags = launch.flags,
          .launches = launch.launches,
          .sm_share = launch.sm_share,
          .call = launch.call};
  for (const auto& value : launch.values) row.values.push_back(value ? format_number(*value) : "");
  row.values.shrink_to_fit();
  return row;
}

std::uint64_t ProcessReplies::Process::unread() const {
  std::uint64_t accounted_for = launch_counts.profiled;
  for (const auto& [reason, count] : launch_counts.left_out) {
    if (reason != LeftOut::must_overlap && reason != LeftOut::graph_must_overlap) accounted_for += count;
  }
  return counts.launches_due - std::min(counts.launches_due, accounted_for);
}

void ProcessReplies::read() {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    if (entry->path().extension() != ".replies") continue;
    Process& process = processes_[entry->path()];
    const std::string label = entry->path().stem();
    process.id = label.substr(label.find('-') + 1);

    std::ifstream(std::filesystem::path(entry->path()).replace_extension(kCountsExtension), std::ios::binary)
        .read(reinterpret_cast<char*>(&process.counts), sizeof process.counts);
    std::ifstream file(entry->path());
    file.seekg(process.bytes_read);
    // A line with no newline is still being written.
    for (std::string line; std::getline(file, line) && !file.eof();) {
      process.bytes_read += static_cast<std::streamoff>(line.size()) + 1;
      take(decode_process_reply(line).value_or(ProcessReply{}), process);
    }
  }
}

void ProcessReplies::take(const ProcessReply& reply, Process& process) {
  if (error_.empty()) error_ = reply.error;
  if (!reply.rank.empty()) process.rank = reply.rank;
  if (!reply.host.empty()) process.host = reply.host;
  if (!reply.rank.empty() && !is_our_own_rank(reply)) started_ranks_.emplace(reply.first_rank, reply.ranks);
  if (!reply.cupti.empty()) cupti_ = reply.cupti;
  if (reply.unmatched) unmatched_.push_back(*reply.unmatched);
  if (reply.passes > 0) passes_ = reply.passes;
  if (!reply.units.empty()) units_ = reply.units;
  const bool has_chosen_more =
      reply.launch_counts && reply.launch_counts->chosen > process.launch_counts.chosen;
  if (reply.launch_counts) process.launch_counts = *reply.launch_counts;
  process.has_finished = process.has_finished || reply.has_finished;
  process.awaits_kill = process.awaits_kill || reply.awaits_kill;

  if (reply.entering != 0) {
    if (process.begun++ == process.settled) process.unsettled = {reply.entering, reply.entering};
    process.unsettled = {std::min(process.unsettled.first, reply.entering),
                         std::max(process.unsettled.last, reply.entering)};
    last_kernel_ = reply.entering_kernel;
    ++launches_begun_;
    ++kernels_begun_[reply.entering_kernel];
  }
  if (reply.entering != 0 || reply.awaits_kill || has_chosen_more || !reply.rank.empty())
    last_news_ = Clock::now();
  process.settled += reply.settled;
  if (!reply.counter_file.empty()) counter_files_.push_back(reply.counter_file);
  for (const LaunchRecord& launch : reply.launches) take_launch(launch, process);

  process.works.insert(process.works.end(), reply.works.begin(), reply.works.end());
  process.scopes.insert(process.scopes.end(), reply.scopes.begin(), reply.scopes.end());
  process.host_names.insert(process.host_names.end(), reply.host_names.begin(), reply.host_names.end());
  process.dropped_records += reply.dropped_records;
}

void ProcessReplies::take_launch(const LaunchRecord& launch, Process& process) {
  KernelSummary& kernel = kernels_[launch.kernel];
  kernel.name = launch.kernel;
  ++kernel.calls;
  Row row = row_of(launch);
  row.process = process.id;
  row.rank = process.rank;
  if (!probe_.settings.keep_table && !process.rows.empty()) return fill_gaps(process.rows.front(), row);
  if (probe_.recipe.replay == Replay::rotate) {
    // Each reply brings a kernel's row up to date.
    const auto [place, is_new] = process.rotated_rows.try_emplace(
        {launch.device, launch.kernel, launch.grid, launch.block}, process.rows.size());
    if (!is_new) {
      process.rows[place->second] = std::move(row);
      return;
    }
  }
  process.rows.push_back(std::move(row));
  if (!counter_files_.empty()) process.sources.push_back({counter_files_.size() - 1, launch.range});
  check_table_size(process.rows.size(), probe_.recipe.items.size());
}

std::uint64_t ProcessReplies::launches_seen() const {
  std::uint64_t launches = 0;
  for (const auto& [path, process] : processes_)
    launches += std::max({process.launch_counts.launches, process.begun, process.counts.kernels_made});
  return launches;
}

bool ProcessReplies::may_be_killed() const {
  const auto any = [&](auto holds) {
    return std::any_of(processes_.begin(), processes_.end(),
                       [&](const auto& entry) { return holds(entry.second); });
  };
  if (!any([](const Process& process) { return process.awaits_kill; })) return false;
  if (probe_.settings.keep_table && !unfinished_ranks().empty())
    return seconds_since(last_news_) > kSecondsToWaitForOtherRanks;
  const bool one_is_at_work = any([](const Process& process) {
    return !process.has_finished &&
           (process.begun > 0 || process.launch_counts.chosen > 0 || !process.rank.get().empty());
  });
  return !one_is_at_work || seconds_since(last_news_) > kSecondsToWaitForOtherProcesses;
}

Strings ProcessReplies::unfinished_ranks() const {
  std::map<std::string, bool> is_unfinished;
  for (const auto& [path, process] : processes_) {
    if (!process.has_finished && !process.rank.get().empty())
      is_unfinished.try_emplace(process.rank.get(), true);
    if (process.awaits_kill) is_unfinished[process.rank.get()] = false;
  }
  Strings ranks = missing_ranks();
  for (const auto& [rank, is_so] : is_unfinished) {
    if (is_so) ranks.push_back(rank);
  }
  return ranks;
}

std::uint64_t ProcessReplies::launches_due() const {
  std::uint64_t count = 0;
  for (const auto& [path, process] : processes_) count += process.counts.launches_due;
  return count;
}

std::uint64_t ProcessReplies::unread_launches() const {
  std::uint64_t count = 0;
  for (const auto& [path, process] : processes_)
    count += process.begun - process.settled + process.untraced();
  return count;
}

std::vector<LaunchSpan> ProcessReplies::lost_launches() const {
  std::vector<LaunchSpan> spans = unmatched_;
  for (const auto& [path, process] : processes_) {
    if (process.begun > process.settled) spans.push_back(process.unsettled);
  }
  return spans;
}

Strings ProcessReplies::missing_ranks() const {
  constexpr std::int64_t kLargestJob = 1'000'000;
  std::set<std::string> seen;
  for (const auto& [path, process] : processes_) seen.insert(process.rank.get());
  Strings missing;
  for (const auto& [first, count] : started_ranks_) {
    for (std::int64_t rank = first; rank < first + std::min(count, kLargestJob); ++rank) {
      if (seen.insert(std::to_string(rank)).second) missing.push_back(std::to_string(rank));
    }
  }
  return missing;
}

// A file's name starts with the time that its process began, and its last write is when that ended.
bool ProcessReplies::processes_overlap() const {
  constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;
  std::int64_t last_end = 0;
  for (const auto& [path, process] : processes_) {
    if (process.rows.empty()) continue;
    const std::string label = std::filesystem::path(path).stem();
    if (parse_integer(label.substr(0, label.find('-'))).value_or(0) < last_end) return true;
    if (struct stat status{}; ::stat(path.c_str(), &status) == 0)
      last_end = status.st_mtim.tv_sec * kNanosecondsPerSecond + status.st_mtim.tv_nsec;
  }
  return false;
}

void ProcessReplies::finish_trace(const Selection& selection, std::shared_ptr<void> folder,
                                  ProbeResult& result) {
  std::vector<TracedProcess> traced;
  std::uint64_t lost = 0;
  std::uint64_t dropped = 0;
  for (auto& [path, process] : processes_) {
    traced.push_back({.path = std::filesystem::path(path).replace_extension(kTraceExtension),
                      .id = process.id,
                      .rank = process.rank,
                      .works = std::move(process.works),
                      .scopes = std::move(process.scopes),
                      .host = process.host,
                      .host_path = std::filesystem::path(path).replace_extension(kHostExtension),
                      .host_names = std::move(process.host_names)});
    lost += process.untraced();
    dropped += process.dropped_records;
  }
  const auto trace = std::make_shared<const Trace>(std::move(traced), selection, std::move(folder));
  result.kernels = trace->totals().all_kernels;
  if (!probe_.settings.keep_table) {
    LaunchList list = trace->launches();
    list.is_whole = result.program_ended_well && lost == 0 && dropped == 0 && error_.empty();
    result.launches = std::make_shared<const LaunchList>(std::move(list));
  }
  result.trace = trace;
  if (lost > 0)
    result.problems.push_back(fmt::format(
        " lacks {}{} that the program made. {}", selection == Selection{} ? "" : "up to ",
        count_of(lost, "launch"),
        error_.empty()
            ? "A process that ends by _exit or by a signal loses those since it last waited for the GPU"
            : "Collecting had failed"));
  if (dropped > lost)
    result.problems.push_back(fmt::format(" lacks {} that CUPTI dropped",
                                          count_of(dropped - lost, lost > 0 ? "more record" : "record")));
  if (const std::size_t rows = trace->totals().untimed_rows; rows > 0)
    result.problems.push_back(
        fmt::format(" has no time for {}. Either that work had not ended when the program did, or CUPTI had "
                    "no memory on the GPU for its records",
                    count_of(rows, "row")));
  if (const auto& parents = trace->totals().launching_kernels; !parents.empty())
    result.problems.push_back(
        fmt::format(" cannot see the kernels that {} may have launched from the GPU. With --metrics, their "
                    "work is counted in their parent's row",
                    abbreviate({parents.begin(), parents.end()}, 3)));
}

void ProcessReplies::finish(ProbeResult& result) {
  result.table = {.columns = columns_for(spellings_of(probe_.recipe.items), units_),
                  .processes_overlap = processes_overlap()};
  result.last_kernel = last_kernel_;
  result.counter_files = counter_files_;
  LaunchCounts& launch_counts = result.launch_counts.emplace();
  for (auto& [path, process] : processes_) {
    launch_counts.add(process.launch_counts);
    if (process.launch_counts.launches > 0) ++launch_counts.processes;
    const auto is_elsewhere = [&host = process.host](const auto& other) {
      return !other.second.host.empty() && other.second.host != host;
    };
    if (process.rank.get() == "0" && std::any_of(processes_.begin(), processes_.end(), is_elsewhere))
      launch_counts.first_host = process.host;
    // A process that could not reply went on with collecting off.
    const bool had_begun_them = process.unread() <= process.begun - process.settled;
    if (process.unread() > 0)
      launch_counts.left_out[had_begun_them ? LeftOut::process_ended : LeftOut::collecting_off] +=
          process.unread();
    if (process.counts.other_clients > 0)
      add_once(
          result.notes,
          say("The program's own profiler got no records, since a process can have only one CUPTI client."));
    for (Row& row : process.rows) {
      const auto unsampled = process.launch_counts.unsampled.find(
          static_cast<std::uint64_t>(parse_integer(row.launch).value_or(0)));
      if (unsampled != process.launch_counts.unsampled.end()) row.unsampled = unsampled->second;
    }
    std::move(process.rows.begin(), process.rows.end(), std::back_inserter(result.table.rows));
    result.sources.insert(result.sources.end(), process.sources.begin(), process.sources.end());
    process.rows = std::vector<Row>();
  }
  for (const auto& entry : kernels_) result.kernels.push_back(entry.second);
}

}  // namespace metric_bisect
