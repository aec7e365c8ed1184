#include "store/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/text_decoder.h"
#include "store/json.h"

namespace metric_bisect {
namespace {

Json to_json(const TrialResult& result) {
  Json json = metric_bisect::to_json(result.outcome);
  json["seconds"] = result.seconds;
  put(json, "suspects", result.outcome.suspects);
  put(json, "command", result.command);
  put(json, "notes", result.notes);
  put(json, "last_kernel", result.last_kernel);
  if (!result.kernels.empty()) json["kernels"] = metric_bisect::to_json(result.kernels);
  for (const Column& column : result.table.columns)
    json["columns"].push_back(Strings{column.name, column.unit});
  for (const Row& row : result.table.rows)
    json["rows"].push_back(Json::array({row.device, row.kernel, row.grid, row.block, row.values}));
  return json;
}

TrialResult result_from(const Json& json) {
  TrialResult result{.outcome = outcome_from(json), .kernels = kernels_from(items_of(json, "kernels"))};
  take(json, "seconds", result.seconds);
  take(json, "suspects", result.outcome.suspects);
  take(json, "command", result.command);
  take(json, "notes", result.notes);
  take(json, "last_kernel", result.last_kernel);
  for (const Json& column : items_of(json, "columns"))
    result.table.columns.push_back({column.at(0), column.at(1)});
  for (const Json& row : items_of(json, "rows"))
    result.table.rows.push_back({row.at(0), row.at(1), row.at(2), row.at(3), row.at(4)});
  return result;
}

void require_identity(const Json& header, const Json& wanted, const std::string& path) {
  require_format(header, "journal", "the file " + path);
  for (const auto& [name, value] : wanted.at("identity").items()) {
    const std::string stored = header.at("identity").value(name, "");
    if (stored != value.get<std::string>()) {
      throw UserError(printable(fmt::format(
          "the journal {} is from another {}: it has '{}', and this run has '{}'. Give --journal a new name.",
          path, name, clip(stored, 200), clip(value.get<std::string>(), 200))));
    }
  }
}

}  // namespace

Journal::Journal(std::string path, const Identity& identity) : path_(std::move(path)) {
  Json first = new_document("journal");
  first["identity"] = identity;
  const std::string header = to_line(first);
  std::size_t whole = 0;
  if (!path_.empty()) {
    file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    if (!file_)
      throw UserError(fmt::format("cannot open the journal {}: {}. Choose a file that you can write.", path_,
                                  errno_text()));
    // Some cluster file systems have no locks, which is no reason to refuse.
    if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw UserError(fmt::format(
          "another run is using the journal {}. Wait for it, or give --journal a new name.", path_));
    }
    struct stat status {};
    const bool is_file = fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode);
    const std::string bytes =
        is_file ? read_bytes(path_ == "-" ? "./-" : path_, "journal", limits::kJournalBytes) : "";
    const std::string text = decode_text(bytes);
    whole = load(text, header);
    if (text != bytes && whole > 0) {
      // An editor saved it in another encoding, which cannot be appended to.
      replace_file(path_, std::string_view(text).substr(0, whole));
      file_ = Descriptor(open(path_.c_str(), O_RDWR | O_APPEND | O_CLOEXEC));
    } else if (whole < bytes.size() && ftruncate(file_.get(), static_cast<off_t>(whole)) != 0) {
      throw UserError(fmt::format("cannot repair the journal {}: {}. Choose a file that you can write.",
                                  path_, errno_text()));
    }
  }
  if (whole == 0) write(header);
}

std::size_t Journal::load(std::string_view text, const std::string& header) {
  if (text.find('\n') == std::string_view::npos && header.starts_with(text)) return 0;
  const std::size_t whole = text.rfind('\n') + 1;
  const Strings lines = split(whole == 0 ? text : text.substr(0, whole), "\r\n");
  if (lines.empty()) return 0;
  std::size_t number = 1;
  try {
    require_identity(parse_json(lines[0], fmt::format("the file {} is not a journal: its first line", path_)),
                     Json::parse(header), path_);
    for (++number; number <= lines.size(); ++number) {
      const Json json =
          parse_json(lines[number - 1], fmt::format("line {} of the journal {}", number, path_));
      for (const Json& key : items_of(json, "forget")) loaded_.erase(key.get<std::string>());
      if (json.contains("key")) loaded_[json.at("key")] = result_from(json);
    }
  } catch (const Json::exception&) {
    throw UserError(
        fmt::format("line {} of the journal {} is damaged. Remove that line, or give --journal a new name.",
                    number, path_));
  }
  return whole;
}

std::optional<TrialResult> Journal::find(const std::string& key) const {
  const auto found = loaded_.find(key);
  return found == loaded_.end() ? std::nullopt : std::optional(found->second);
}

void Journal::add(const std::string& key, const TrialResult& result) {
  Json json{{"key", key}};
  json.update(to_json(result));
  write(to_line(json));
}

void Journal::forget(const Strings& keys) {
  if (!keys.empty()) write(to_line({{"forget", keys}}));
}

void Journal::write(const std::string& line) {
  const std::scoped_lock lock(writing_);
  if (file_) {
    write_all(file_.get(), line, "the journal " + path_);
  } else {
    text_ += line;
  }
}

}  // namespace metric_bisect
