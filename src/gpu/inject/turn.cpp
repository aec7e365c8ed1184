#include "gpu/inject/turn.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>

#include "gpu/cupti/libraries.h"

namespace metric_bisect::gpu {
namespace {

// The file's bytes are locked one by one. Such locks are not inherited by a forked child, and end with the
// process. A waiter holds the queue, which keeps the holder from taking the turn straight back.
enum Byte : off_t { kQueue, kTurn, kOverlap };

constexpr std::chrono::milliseconds kPause{2};
// A holder that is free to answer hands over within about a second.
constexpr std::chrono::seconds kPatience{5};

struct flock lock_on(Byte byte, short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = byte;
  lock.l_len = 1;
  return lock;
}

bool try_lock(int file, Byte byte, short type) {
  struct flock lock = lock_on(byte, type);
  if (::fcntl(file, F_SETLK, &lock) == 0) return true;
  if (errno == EAGAIN || errno == EACCES || errno == EINTR) return false;
  // Some cluster file systems have no locks. CUPTI then says so itself if two processes meet.
  if (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP) return true;
  throw CallFailed("the collector cannot lock its turn at the GPU: " +
                   std::generic_category().message(errno));
}

bool held_by_another(int file, Byte byte) {
  struct flock lock = lock_on(byte, F_WRLCK);
  return ::fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

GpuTurn::GpuTurn(const std::string& path) : file_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
  if (!file_)
    throw CallFailed("the collector cannot write to " + path + ": " + std::generic_category().message(errno));
}

GpuTurn::Held GpuTurn::take() {
  const auto start = std::chrono::steady_clock::now();
  const auto wait_for = [&](Byte byte) {
    while (!try_lock(file_.get(), byte, F_WRLCK)) {
      const bool waited_enough = gave_up_before_ || std::chrono::steady_clock::now() - start > kPatience;
      if (waited_enough && held_by_another(file_.get(), kOverlap)) return false;
      std::this_thread::sleep_for(kPause);
    }
    return true;
  };
  const bool taken = wait_for(kQueue) && wait_for(kTurn);
  try_lock(file_.get(), kQueue, F_UNLCK);
  gave_up_before_ = !taken;
  if (taken) {
    // The file has a size while a turn is held.
    was_abandoned_ = ::lseek(file_.get(), 0, SEEK_END) > 0;
    [[maybe_unused]] const int ignored = ::ftruncate(file_.get(), 1);
  }
  return Held(taken ? this : nullptr);
}

void GpuTurn::Release::operator()(GpuTurn* turn) const {
  [[maybe_unused]] const int ignored = ::ftruncate(turn->file_.get(), 0);
  struct flock lock = lock_on(kTurn, F_UNLCK);
  ::fcntl(turn->file_.get(), F_SETLK, &lock);
}

bool GpuTurn::is_wanted() const { return held_by_another(file_.get(), kQueue); }

void GpuTurn::announce_overlap() { try_lock(file_.get(), kOverlap, F_RDLCK); }

}  // namespace metric_bisect::gpu
