// A record of finished runs, one line of JSON each, only ever appended to.
//
// The first line says what was probed. Each later line has a key and a result, or rows of the table of the
// next such result. A line counts only once its newline is there, so a file cut at any byte loses that one
// line at most. Results are found by key, not by position, so a resumed run may ask in another order or with
// other --jobs.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/error.h"
#include "tables/probe_result.h"

namespace metric_bisect {

// The journal is of other work.
class StaleJournal : public UserError {
 public:
  using UserError::UserError;
};

// Threads may share it.
class Journal {
 public:
  // By a name that the user would know, such as "program".
  using Identity = std::map<std::string, std::string>;

  // With no path it is kept in memory. Throws a UserError for a file that is no journal, is in use, or has
  // another identity, and leaves that file as it is. `files` are fingerprints by name. Only those that the
  // journal also has are compared, since release 1 stored none.
  Journal(std::string path, const Identity& identity, const Identity& files = {});

  // A result that an earlier run left. It is given once, since it may hold a large table.
  std::optional<ProbeResult> take_result(const std::string& key);
  void add(const std::string& key, const ProbeResult& result);
  // For results that a broken machine gave: a resumed run tries them again.
  void forget(const Strings& keys);

  const std::string& path() const { return path_; }
  // What a journal that is not on disk would hold.
  const std::string& text() const { return text_; }

 private:
  void open_and_lock();
  // Returns how many bytes are whole lines.
  std::size_t load(std::string_view text, const std::string& header);
  void write(const std::string& line);

  std::string path_;
  Descriptor file_;
  std::string text_;
  std::map<std::string, ProbeResult> loaded_;
  std::mutex mutex_;
};

}  // namespace metric_bisect
