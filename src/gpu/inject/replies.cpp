#include "gpu/inject/replies.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <system_error>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/guarded.h"

namespace metric_bisect::gpu {
namespace {

std::string path_of_own_file(const char* extension) {
  return replies_folder() + '/' + process_label() + extension;
}

// A write past `ulimit -f` raises SIGXFSZ, which would end the program.
bool is_past_size_limit(std::uint64_t bytes) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY && bytes > limit.rlim_cur;
}

class ReplyFile {
 public:
  explicit ReplyFile(std::string path) : path_(std::move(path)) {}

  // The file gets all of the bytes or none, so that what is counted as lost is not in it.
  void append(std::string_view bytes) {
    // Later records could not be read without the ones that failed.
    if (!failure_.empty()) throw CallFailed(failure_);
    if (!is_still_open()) open();
    if (is_past_size_limit(size_ + bytes.size())) fail(EFBIG);
    for (std::string_view rest = bytes; !rest.empty();) {
      const ssize_t count = ::write(number_, rest.data(), rest.size());
      if (count < 0 && errno != EINTR) fail(errno);
      if (count > 0) rest.remove_prefix(static_cast<std::size_t>(count));
    }
    size_ += bytes.size();
  }

  int number() const { return number_; }

 private:
  // A program may close every descriptor, and get the number back for a file of its own.
  bool is_still_open() const {
    struct stat now {};
    return ::fstat(number_, &now) == 0 && now.st_dev == opened_.st_dev && now.st_ino == opened_.st_ino;
  }

  void open() {
    number_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (number_ < 0 || ::fstat(number_, &opened_) != 0) fail(errno);
  }

  [[noreturn]] void fail(int error) {
    [[maybe_unused]] const int ignored = ::ftruncate(number_, static_cast<off_t>(size_));
    failure_ =
        "the collector cannot write to " + replies_folder() + ": " + std::generic_category().message(error);
    throw CallFailed(failure_);
  }

  std::string path_;
  std::string failure_;
  int number_ = -1;
  std::uint64_t size_ = 0;
  struct stat opened_ {};
};

// Each type of record has one file.
template <class Record>
void append_records(const std::vector<Record>& records, const char* extension) {
  static auto* const file = new Guarded<ReplyFile>(path_of_own_file(extension));
  file->lock()->append({reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record)});
}

}  // namespace

std::string replies_folder() {
  static const auto* const folder = [] {
    const char* value = std::getenv(kRepliesVariable);
    return new std::string(value == nullptr ? "" : value);
  }();
  return *folder;
}

const std::string& process_label() {
  static const auto* const label =
      new std::string(std::to_string(std::chrono::system_clock::now().time_since_epoch().count()) + '-' +
                      std::to_string(::getpid()));
  return *label;
}

LiveCounts& live_counts() {
  static auto* const counts = [] {
    // Written first, since a full disk would end a program that touched a hole in the mapping.
    ReplyFile file(path_of_own_file(kCountsExtension));
    file.append(std::string(sizeof(LiveCounts), '\0'));
    void* mapped = ::mmap(nullptr, sizeof(LiveCounts), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
    ::close(file.number());
    if (mapped == MAP_FAILED) throw CallFailed("the collector cannot map a file in " + replies_folder());
    return static_cast<LiveCounts*>(mapped);
  }();
  return *counts;
}

void send(const ProcessReply& reply) {
  static auto* const file = new Guarded<ReplyFile>(path_of_own_file(".replies"));
  const std::string line = encode(reply);
  file->lock()->append(line);
}

void send_trace(const std::vector<TraceRecord>& records) { append_records(records, kTraceExtension); }

void send_trace(const std::vector<HostRecord>& records) { append_records(records, kHostExtension); }

void send_file(const std::string& path, std::string_view bytes) {
  ReplyFile file(path);
  file.append(bytes);
  ::close(file.number());
}

void report_failure(const std::string& error) noexcept {
  try {
    send({.error = error});
  } catch (const std::exception&) {
    std::fprintf(stderr, "%s%s\n", kCollectingIsOff, error.c_str());
  }
}

}  // namespace metric_bisect::gpu
