#include "process/piped_input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/files.h"
#include "base/limits.h"

namespace metric_bisect {
namespace {

// A pipe of one page can be written only when it is empty, which tells that the program has read it all.
constexpr int kPageBytes = 4096;

struct Spool {
  std::mutex mutex;
  std::string path;
  Descriptor file;
  off_t size = 0;

  // Moves bytes out of the pipe, and returns whether there were any.
  bool take(off_t most) {
    std::array<char, kPageBytes> bytes{};
    const ssize_t count =
        ::read(STDIN_FILENO, bytes.data(), static_cast<std::size_t>(std::min<off_t>(most, kPageBytes)));
    if (count <= 0) return false;
    write_all(file.get(), {bytes.data(), static_cast<std::size_t>(count)}, "the copy of the program's input");
    size += count;
    return true;
  }
};

Spool& spool() {
  static Spool one;
  return one;
}

}  // namespace

void keep_piped_input_in(const std::string& path) {
  spool().path = path;
  spool().file = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
}

void read_piped_input_ahead(const std::string& path) {
  constexpr int kQuietMilliseconds = 1000;
  if (!InputFeeder::serves(path)) return;
  const std::scoped_lock lock(spool().mutex);
  pollfd input{STDIN_FILENO, POLLIN, 0};
  while (static_cast<std::size_t>(spool().size) < limits::kLogBytes &&
         ::poll(&input, 1, kQuietMilliseconds) > 0 && spool().take(kPageBytes)) {
  }
}

bool InputFeeder::serves(const std::string& path) { return !path.empty() && path == spool().path; }

InputFeeder::InputFeeder(Descriptor pipe) : pipe_(std::move(pipe)) {
  ::fcntl(pipe_.get(), F_SETPIPE_SZ, kPageBytes);
  ::fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
}

std::pair<int, short> InputFeeder::awaited() const {
  return awaits_input_ ? std::pair<int, short>{STDIN_FILENO, POLLIN}
                       : std::pair<int, short>{pipe_.get(), POLLOUT};
}

void InputFeeder::feed() {
  Spool& shared = spool();
  const std::scoped_lock lock(shared.mutex);
  pollfd far_end{pipe_.get(), POLLOUT, 0};
  if (::poll(&far_end, 1, 0) <= 0) return;
  awaits_input_ = false;
  if ((far_end.revents & POLLERR) != 0) return pipe_.reset();
  while (shared.size < sent_ && shared.take(sent_ - shared.size)) {
  }
  ssize_t count = 0;
  if (sent_ < shared.size) {
    std::array<char, kPageBytes> bytes{};
    count = ::pread(shared.file.get(), bytes.data(), bytes.size(), sent_);
    if (count > 0) count = ::write(pipe_.get(), bytes.data(), static_cast<std::size_t>(count));
  } else {
    // This call copies the bytes, and leaves them in the pipe.
    count = ::tee(STDIN_FILENO, pipe_.get(), kPageBytes, SPLICE_F_NONBLOCK);
    awaits_input_ = count < 0 && errno == EAGAIN;
  }
  if (count > 0) sent_ += count;
  if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) pipe_.reset();
}

bool InputFeeder::settle(int far_end) const {
  constexpr std::size_t kFullPipe = 65536;
  Spool& shared = spool();
  int unread = 0;
  ::ioctl(far_end, FIONREAD, &unread);
  while (shared.size < sent_ - unread && shared.take(sent_ - unread - shared.size)) {
  }
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) return false;
  const Descriptor copy(ends[0]);
  const Descriptor copier(ends[1]);
  std::string rest(static_cast<std::size_t>(
                       std::max<ssize_t>(::tee(STDIN_FILENO, copier.get(), kFullPipe, SPLICE_F_NONBLOCK), 0)),
                   '\0');
  if (!rest.empty() && ::read(copy.get(), rest.data(), rest.size()) > 0)
    write_all(shared.file.get(), rest, "the copy of the program's input");
  pollfd writer{STDIN_FILENO, 0, 0};
  return rest.size() < kFullPipe / 2 || ::poll(&writer, 1, 0) > 0;
}

}  // namespace metric_bisect
