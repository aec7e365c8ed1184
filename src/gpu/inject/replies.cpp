#include "gpu/inject/replies.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <system_error>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/guarded.h"

namespace metric_bisect::gpu {
namespace {

class ReplyFile {
 public:
  explicit ReplyFile(const char* extension) : extension_(extension) {}

  void append(std::string_view line) {
    // What follows a piece of a line or of a record could not be read.
    if (!failure_.empty()) throw CallFailed(failure_);
    if (!is_still_open()) open();
    while (!line.empty()) {
      const ssize_t count = ::write(number_, line.data(), line.size());
      if (count < 0 && errno != EINTR) fail();
      if (count > 0) line.remove_prefix(static_cast<std::size_t>(count));
    }
  }

  int number() const { return number_; }

 private:
  // A program may close every descriptor, and get the number back for a file of its own.
  bool is_still_open() const {
    struct stat now {};
    return ::fstat(number_, &now) == 0 && now.st_dev == opened_.st_dev && now.st_ino == opened_.st_ino;
  }

  void open() {
    const std::string path = replies_folder() + '/' + process_label() + extension_;
    number_ = ::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (number_ < 0 || ::fstat(number_, &opened_) != 0) fail();
  }

  [[noreturn]] void fail() {
    const std::string reason = std::generic_category().message(errno);
    failure_ = "the collector cannot write to " + replies_folder() + ": " + reason;
    throw CallFailed(failure_);
  }

  std::string failure_;
  const char* extension_;
  int number_ = -1;
  struct stat opened_ {};
};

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
    ReplyFile file(kCountsExtension);
    file.append(std::string(sizeof(LiveCounts), '\0'));
    void* mapped = ::mmap(nullptr, sizeof(LiveCounts), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
    ::close(file.number());
    if (mapped == MAP_FAILED) throw CallFailed("the collector cannot map a file in " + replies_folder());
    return static_cast<LiveCounts*>(mapped);
  }();
  return *counts;
}

void send(const ProcessReply& reply) {
  static auto* const file = new Guarded<ReplyFile>(".replies");
  const std::string line = encode(reply);
  file->lock()->append(line);
}

void send_trace(const std::vector<TraceRecord>& records) {
  static auto* const file = new Guarded<ReplyFile>(".trace");
  file->lock()->append({reinterpret_cast<const char*>(records.data()), records.size() * sizeof(TraceRecord)});
}

void report_failure(const std::string& error) noexcept {
  try {
    send({.error = error});
  } catch (const std::exception&) {
    std::fprintf(stderr, "%s%s\n", kCollectingIsOff, error.c_str());
  }
}

}  // namespace metric_bisect::gpu
