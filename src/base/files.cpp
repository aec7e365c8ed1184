#include "base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/strings.h"
#include "base/text_decoder.h"

namespace metric_bisect {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(std::string_view name) {
  const char* next = "Choose a place that you can write to.";
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
    next = "Free some space, or write somewhere else.";
  if (errno == EPIPE) next = "The reader closed the pipe; use --out FILE to keep the whole output.";
  throw UserError(fmt::format("cannot write {}: {}. {}", name, errno_text(), next));
}

bool is_special(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

// Opening these by name would replace or truncate the file that the shell has redirected them to.
std::optional<int> own_descriptor(const std::string& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    const auto number = path.starts_with(folder) ? parse_integer(path.substr(folder.size())) : std::nullopt;
    if (number && *number <= INT_MAX) return static_cast<int>(*number);
  }
  return std::nullopt;
}

void write_buffered(int descriptor, const std::function<void(const ByteSink&)>& produce,
                    std::string_view name) {
  std::string buffer;
  produce([&](std::string_view bytes) {
    if (buffer.size() + bytes.size() > limits::kMebibyte) {
      write_all(descriptor, buffer, name);
      buffer.clear();
    }
    if (bytes.size() > limits::kMebibyte) return write_all(descriptor, bytes, name);
    buffer += bytes;
  });
  write_all(descriptor, buffer, name);
}

// Follows links, so that replacing a file keeps the links to it.
fs::path real_place(const std::string& path) {
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : resolved;
}

}  // namespace

std::string errno_text() { return std::generic_category().message(errno); }

InputFile::InputFile(std::string path, std::string_view what, std::size_t limit)
    : path_(std::move(path)),
      what_(what),
      limit_(limit),
      file_(path_ == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  constexpr std::size_t kLeastBuffer = 4096;
  constexpr std::size_t kMostBuffer = limits::kMebibyte / 4;
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) refuse_as_unreadable();
  const auto size = static_cast<std::size_t>(status.st_size);
  if (S_ISREG(status.st_mode)) require_within_limit(size);
  buffer_.resize(S_ISREG(status.st_mode) ? std::clamp(size, kLeastBuffer, kMostBuffer) : kMostBuffer);
}

std::string_view InputFile::next_piece() {
  const ssize_t count = ::read(file_.get(), buffer_.data(), buffer_.size());
  if (count < 0) refuse_as_unreadable();
  require_within_limit(total_ += static_cast<std::size_t>(count));
  return {buffer_.data(), static_cast<std::size_t>(count)};
}

void InputFile::refuse_as_unreadable() const {
  throw UserError(fmt::format("cannot read the {} {}: {}. Check the path.", what_, path_, errno_text()));
}

void InputFile::require_within_limit(std::size_t bytes) const {
  if (bytes <= limit_) return;
  throw UserError(
      fmt::format("the {} {} is over the limit of {} MiB. Check that it is the right file, or split it.",
                  what_, path_, limit_ / limits::kMebibyte));
}

void stream_file(const std::string& path, std::string_view what, std::size_t limit,
                 const std::function<void(std::string_view)>& consume) {
  InputFile file(path, what, limit);
  for (std::string_view piece = file.next_piece(); !piece.empty(); piece = file.next_piece()) consume(piece);
}

std::string read_bytes(const std::string& path, std::string_view what, std::size_t limit) {
  std::string bytes;
  stream_file(path, what, limit, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

void stream_text(const std::string& path, std::string_view what, std::size_t limit,
                 const std::function<void(std::string_view)>& consume) {
  TextDecoder decoder;
  stream_file(path, what, limit, [&](std::string_view piece) { consume(decoder.decode(piece, false)); });
  consume(decoder.decode({}, true));
}

std::string read_text(const std::string& path, std::string_view what, std::size_t limit) {
  std::string text;
  stream_text(path, what, limit, [&](std::string_view piece) { text += piece; });
  return text;
}

std::string read_if_present(const std::string& path, std::size_t limit) {
  try {
    return read_bytes(path, "file", limit);
  } catch (const UserError&) {
    return {};
  }
}

void write_all(int descriptor, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot_write(name);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void write_stdout(std::string_view bytes) { write_all(STDOUT_FILENO, bytes, "to standard output"); }

bool is_stream(const std::string& path) { return own_descriptor(path) || is_special(path); }

bool is_standard_output(const std::string& path) { return own_descriptor(path) == STDOUT_FILENO; }

void replace_file(const std::string& path, std::string_view bytes) {
  replace_file(path, [&](const ByteSink& sink) { sink(bytes); });
}

void replace_file(const std::string& path, const std::function<void(const ByteSink&)>& produce) {
  if (const auto descriptor = own_descriptor(path))
    return write_buffered(*descriptor, produce, is_standard_output(path) ? "to standard output" : path);
  if (is_special(path)) {
    const Descriptor device(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!device) cannot_write(path);
    return write_buffered(device.get(), produce, path);
  }
  const fs::path place = real_place(path);
  const fs::path draft =
      fresh_path(place.parent_path() / fmt::format(".metric-bisect-{}", ::getpid()), ".draft");
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) cannot_write(path);
  try {
    if (struct stat old{}; ::stat(place.c_str(), &old) == 0) ::fchmod(file.get(), old.st_mode & 0777);
    write_buffered(file.get(), produce, path);
    if (::fsync(file.get()) != 0 || ::rename(draft.c_str(), place.c_str()) != 0) cannot_write(path);
  } catch (const UserError&) {
    ::unlink(draft.c_str());
    throw;
  }
}

void make_folders(const std::string& path, std::string_view option) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    throw UserError(
        fmt::format("cannot make the folder {}: {}. Choose another with {}.", path, error.message(), option));
}

void require_writable(const std::string& path) {
  std::error_code ignored;
  if (!own_descriptor(path) && fs::is_directory(path, ignored)) {
    errno = EISDIR;
    cannot_write(path);
  }
  if (!is_stream(path) && ::access(real_place(path).parent_path().c_str(), W_OK) != 0) cannot_write(path);
}

std::string fresh_path(const std::string& stem, std::string_view extension) {
  std::string path = stem + std::string(extension);
  struct stat status {};
  for (int number = 2; ::lstat(path.c_str(), &status) == 0; ++number) {
    path = fmt::format("{}-{}{}", stem, number, extension);
  }
  return path;
}

std::string write_fresh_file(const std::string& stem, std::string_view extension, std::string_view bytes) {
  for (;;) {
    std::string path = fresh_path(stem, extension);
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file && errno == EEXIST) continue;
    if (!file) cannot_write(path);
    try {
      write_all(file.get(), bytes, path);
    } catch (const UserError&) {
      ::unlink(path.c_str());
      throw;
    }
    return path;
  }
}

bool has_input(const std::string& path) {
  std::error_code missing;
  return fs::file_size(path, missing) > 0 && !missing;
}

bool same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  const auto is_stored = [&](const std::string& path) {
    return !path.empty() && (!is_stream(path) || fs::is_directory(path, ignored));
  };
  return is_stored(a) && is_stored(b) && (real_place(a) == real_place(b) || fs::equivalent(a, b, ignored));
}

}  // namespace metric_bisect
