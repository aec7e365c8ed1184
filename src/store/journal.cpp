#include "store/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "store/json.h"
#include "store/older_releases.h"
#include "tables/table_csv.h"

namespace metric_bisect {
namespace {

// Older journals have no such field. Where their keys differ from today's, those probes are run again.
constexpr int kKeysVersion = 2;
// A line holds this many at most, so that no large table is ever held as JSON.
constexpr std::size_t kCellsPerLine = 100'000;

Json to_json(const Row& row) {
  return Json::array({row.device, row.kernel.get(), row.grid, row.block, row.values.strings(), row.launch,
                      row.process, row.rank.get(), row.stream, row.nvtx_range.get(), row.registers.get(),
                      row.shared_memory.get(), flag_names(row.flags), row.launches, row.unsampled});
}

Row row_from(const Json& json) {
  const auto text = [&](std::size_t index) { return json.at(index).get<std::string>(); };
  Row row{text(0), SharedText(text(1)), text(2), text(3), Cells(json.at(4).get<Strings>())};
  row.values.shrink_to_fit();
  // Release 1's rows end here.
  if (json.size() == 5) return row;
  row.launch = text(5);
  row.process = text(6);
  row.rank = text(7);
  row.stream = text(8);
  row.nvtx_range = text(9);
  row.registers = text(10);
  row.shared_memory = text(11);
  for (const auto& name : json.at(12).get<Strings>())
    row.flags.add(kRowFlagNames.parse(name).value_or(RowFlag::runs_differ));
  json.at(13).get_to(row.launches);
  if (json.size() > 14) json.at(14).get_to(row.unsampled);
  return row;
}

Json to_json(const std::vector<NvtxRange>& ranges) {
  Json array = Json::array();
  for (const NvtxRange& range : ranges) array.push_back(Strings{range.domain, range.name});
  return array;
}

std::vector<NvtxRange> ranges_from(const Json& array) {
  std::vector<NvtxRange> ranges;
  for (const Json& range : array) ranges.push_back({range.at(0), range.at(1)});
  return ranges;
}

Json to_json(const LaunchList& list) {
  Json json{{"is_whole", list.is_whole}};
  for (const TracedWork& work : list.works)
    json["works"].push_back(Json::array({work.name, work.device, work.shape}));
  for (const auto& [ranges, last_call] : list.scopes)
    json["scopes"].push_back(Json::array(
        {to_json(ranges.pushed), to_json(ranges.started), to_json(ranges.beside), ranges.helps, last_call}));
  for (const LaunchList::Launch& launch : list.launches)
    json["launches"].push_back(Json::array({launch.process, launch.work, launch.scope, launch.is_in_graph}));
  return json;
}

// Null if a launch points to nothing.
std::shared_ptr<const LaunchList> launch_list_from(const Json& json) {
  LaunchList list{.is_whole = json.at("is_whole")};
  for (const Json& work : items_of(json, "works"))
    list.works.push_back({.name = work.at(0), .device = work.at(1), .shape = work.at(2).get<Shape>()});
  for (const Json& scope : items_of(json, "scopes"))
    list.scopes.push_back(
        {{ranges_from(scope.at(0)), ranges_from(scope.at(1)), ranges_from(scope.at(2)), scope.at(3)},
         scope.at(4).get<ProfilerCall>()});
  for (const Json& cells : items_of(json, "launches")) {
    const LaunchList::Launch launch{cells.at(0), cells.at(1), cells.at(2), cells.at(3)};
    if (launch.work >= list.works.size() || launch.scope >= list.scopes.size()) return nullptr;
    list.launches.push_back(launch);
  }
  return std::make_shared<const LaunchList>(std::move(list));
}

// Without the table's rows.
Json to_json(const ProbeResult& result) {
  Json json = metric_bisect::to_json(result.outcome);
  json["seconds"] = result.seconds;
  put(json, "timeout", result.timeout);
  put(json, "suspects", result.outcome.suspects);
  put(json, "command", result.command);
  put_messages(json, "notes", result.notes);
  put(json, "problems", result.problems);
  put(json, "last_kernel", result.last_kernel);
  put(json, "program_ended_well", result.program_ended_well);
  if (result.fault_in_output) json["fault_in_output"] = metric_bisect::to_json(*result.fault_in_output);
  if (!result.kernels.empty()) json["kernels"] = metric_bisect::to_json(result.kernels);
  if (result.launch_counts) json["census"] = metric_bisect::to_json(*result.launch_counts);
  // A resumed diagnosis of a longer program says that it could not check its launches.
  if (result.launches && result.launches->launches.size() <= kCellsPerLine)
    json["launch_list"] = to_json(*result.launches);
  for (const Column& column : result.table.columns)
    json["columns"].push_back(Strings{column.name, column.unit});
  put(json, "processes_overlap", result.table.processes_overlap);
  put(json, "row_count", result.table.rows.size());
  return json;
}

ProbeResult result_from(const Json& json, std::vector<Row> earlier_rows) {
  ProbeResult result{.outcome = outcome_from(json), .kernels = kernels_from(items_of(json, "kernels"))};
  take(json, "seconds", result.seconds);
  take(json, "timeout", result.timeout);
  take(json, "suspects", result.outcome.suspects);
  take(json, "command", result.command);
  result.notes = messages_at(json, "notes");
  take(json, "problems", result.problems);
  take(json, "last_kernel", result.last_kernel);
  take(json, "program_ended_well", result.program_ended_well);
  if (json.contains("fault_in_output")) result.fault_in_output = outcome_from(json.at("fault_in_output"));
  if (json.contains("census")) result.launch_counts = launch_counts_from(json.at("census"));
  if (json.contains("launch_list")) result.launches = launch_list_from(json.at("launch_list"));
  for (const Json& column : items_of(json, "columns"))
    result.table.columns.push_back({column.at(0), column.at(1)});
  take(json, "processes_overlap", result.table.processes_overlap);
  if (json.contains("row_count")) result.table.rows = std::move(earlier_rows);
  for (const Json& row : items_of(json, "rows")) result.table.rows.push_back(row_from(row));
  return result;
}

void require_identity(const Json& header, const Json& wanted, const std::string& path) {
  require_format(header, "journal", "the file " + path);
  for (const auto& [name, value] : wanted.at("identity").items()) {
    std::string stored = header.at("identity").value(name, "");
    if (name == "program" && !header.contains("keys"))
      stored = without_matching_fingerprints(stored, wanted.value("files", Journal::Identity{}));
    if (stored != value.get<std::string>()) {
      throw StaleJournal(printable(fmt::format(
          "the journal {} is from another {}: it has '{}', and this run has '{}'. Give --journal a new name.",
          path, name, clip(stored, 200), clip(value.get<std::string>(), 200))));
    }
  }
  Journal::Identity stored_files;
  Journal::Identity files;
  take(header, "files", stored_files);
  take(wanted, "files", files);
  for (const auto& [name, stored] : stored_files) {
    if (files[name] == stored) continue;
    throw StaleJournal(printable(fmt::format(
        "the journal {} is from another program: {} has changed since. Give --journal a new name.", path,
        clip(name, 200))));
  }
}

}  // namespace

Journal::Journal(std::string path, const Identity& identity, const Identity& files) : path_(std::move(path)) {
  Json first = new_document("journal");
  first["keys"] = kKeysVersion;
  first["identity"] = identity;
  put(first, "files", files);
  const std::string header = to_line(first);
  std::size_t whole = 0;
  if (!path_.empty()) {
    open_and_lock();
    struct stat status {};
    const bool is_file = fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode);
    const std::string bytes =
        is_file ? read_bytes(path_ == "-" ? "./-" : path_, "journal", limits::kJournalBytes) : "";
    whole = load(bytes, header);
    // A journal holds the commands whole, with any secrets.
    if (is_file) fchmod(file_.get(), 0600);
    if (whole < bytes.size() && ftruncate(file_.get(), static_cast<off_t>(whole)) != 0) {
      throw UserError(fmt::format("cannot repair the journal {}: {}. Choose a file that you can write.",
                                  path_, errno_text()));
    }
  }
  if (whole == 0) write(header);
}

void Journal::open_and_lock() {
  file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file_)
    throw UserError(fmt::format("cannot open the journal {}: {}. Choose a file that you can write.", path_,
                                errno_text()));
  // Some cluster file systems have no locks, which is no reason to refuse.
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw UserError(fmt::format(
        "another run is using the journal {}. Wait for it, or give --journal a new name.", path_));
  }
}

std::size_t Journal::load(std::string_view text, const std::string& header) {
  if (text.find('\n') == std::string_view::npos && header.starts_with(text)) return 0;
  const std::size_t whole = text.rfind('\n') + 1;
  const std::vector<std::string_view> lines = split_views(whole == 0 ? text : text.substr(0, whole), "\r\n");
  if (lines.empty()) return 0;
  std::vector<Row> rows;
  std::size_t number = 1;
  try {
    require_identity(parse_json(lines[0], fmt::format("the file {} is not a journal: its first line", path_)),
                     Json::parse(header), path_);
    for (++number; number <= lines.size(); ++number) {
      const Json json =
          parse_json(lines[number - 1], fmt::format("line {} of the journal {}", number, path_));
      for (const Json& key : items_of(json, "forget")) loaded_.erase(key.get<std::string>());
      if (json.value("first_row", 1) == 0) rows.clear();
      for (const Json& row : items_of(json, "more_rows")) rows.push_back(row_from(row));
      if (!json.contains("key")) continue;
      ProbeResult result = result_from(json, std::exchange(rows, {}));
      // With a line of its rows taken out, it has to be run again.
      if (result.table.rows.size() >= json.value("row_count", std::size_t{0}))
        loaded_[json.at("key")] = std::move(result);
    }
  } catch (const Json::exception&) {
    throw UserError(
        fmt::format("line {} of the journal {} is damaged. Remove that line, or give --journal a new name.",
                    number, path_));
  }
  return whole;
}

std::optional<ProbeResult> Journal::take_result(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  auto entry = loaded_.extract(key);
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

void Journal::add(const std::string& key, const ProbeResult& result) {
  const std::scoped_lock lock(mutex_);
  const std::vector<Row>& rows = result.table.rows;
  const std::size_t rows_per_line = kCellsPerLine / (result.table.columns.size() + 1) + 1;
  for (std::size_t first = 0; first < rows.size(); first += rows_per_line) {
    Json line{{"first_row", first}};
    for (std::size_t row = first; row < std::min(first + rows_per_line, rows.size()); ++row)
      line["more_rows"].push_back(to_json(rows[row]));
    write(to_line(line));
  }
  Json json{{"key", key}};
  json.update(to_json(result));
  write(to_line(json));
}

void Journal::forget(const Strings& keys) {
  const std::scoped_lock lock(mutex_);
  if (!keys.empty()) write(to_line({{"forget", keys}}));
}

void Journal::write(const std::string& line) {
  if (file_) {
    write_all(file_.get(), line, "the journal " + path_);
  } else {
    text_ += line;
  }
}

}  // namespace metric_bisect
