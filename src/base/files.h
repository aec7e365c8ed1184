// Every failure here is a UserError that names the file and the cause.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/limits.h"

namespace metric_bisect {

// A file, or standard input for "-". `what` is "log", "report" and so on.
class InputFile {
 public:
  InputFile(std::string path, std::string_view what, std::size_t limit);
  // Valid until the next call, and empty at the end.
  std::string_view next_piece();

 private:
  [[noreturn]] void refuse_as_unreadable() const;
  void require_within_limit(std::size_t bytes) const;

  std::string path_;
  std::string what_;
  std::size_t limit_;
  Descriptor file_;
  std::string buffer_;
  std::size_t total_ = 0;
};

void stream_file(const std::string& path, std::string_view what, std::size_t limit,
                 const std::function<void(std::string_view)>& consume);
std::string read_bytes(const std::string& path, std::string_view what, std::size_t limit);
// As UTF-8, whichever way it was saved.
void stream_text(const std::string& path, std::string_view what, std::size_t limit,
                 const std::function<void(std::string_view)>& consume);
std::string read_text(const std::string& path, std::string_view what, std::size_t limit);
// For optional system files: empty if it cannot be read.
std::string read_if_present(const std::string& path, std::size_t limit = limits::kMebibyte);

void write_all(int descriptor, std::string_view bytes, std::string_view name);
void write_stdout(std::string_view bytes);
// The file has either its old content or all of the new. Devices and pipes are written in place, and "-" and
// /dev/stderr and their like are the process's own open streams.
void replace_file(const std::string& path, std::string_view bytes);
using ByteSink = std::function<void(std::string_view)>;
// The same for content that is made piece by piece.
void replace_file(const std::string& path, const std::function<void(const ByteSink&)>& produce);
// Whether the path is one of those that are written in place.
bool is_stream(const std::string& path);
bool is_standard_output(const std::string& path);
// With any missing parents. `option` is the one that chose the folder.
void make_folders(const std::string& path, std::string_view option);
// Fails now where replace_file would fail after a long run.
void require_writable(const std::string& path);

// `stem + extension`, or else `stem-2 + extension` and so on: the first that does not exist.
std::string fresh_path(const std::string& stem, std::string_view extension);
// Writes a new file named as by fresh_path, even when another run wants the same name. Returns the path.
std::string write_fresh_file(const std::string& stem, std::string_view extension, std::string_view bytes);
// Whether it is a file with something in it.
bool has_input(const std::string& path);
// Or the same folder. Streams are never the same, since several writers can share one.
bool same_file(const std::string& a, const std::string& b);
std::string errno_text();

}  // namespace metric_bisect
