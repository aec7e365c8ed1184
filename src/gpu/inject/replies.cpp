#include "gpu/inject/replies.h"

#include <fcntl.h>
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
    if (!is_still_open()) open();
    while (!line.empty()) {
      const ssize_t count = ::write(number_, line.data(), line.size());
      if (count < 0 && errno != EINTR) fail();
      if (count > 0) line.remove_prefix(static_cast<std::size_t>(count));
    }
  }

 private:
  // A program may close every descriptor, and get the number back for a file of its own.
  bool is_still_open() const {
    struct stat now {};
    return ::fstat(number_, &now) == 0 && now.st_dev == opened_.st_dev && now.st_ino == opened_.st_ino;
  }

  void open() {
    const std::string path = replies_folder() + '/' + process_label() + extension_;
    number_ = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (number_ < 0 || ::fstat(number_, &opened_) != 0) fail();
  }

  [[noreturn]] static void fail() {
    const std::string reason = std::generic_category().message(errno);
    throw CallFailed("the collector cannot write to " + replies_folder() + ": " + reason);
  }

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
