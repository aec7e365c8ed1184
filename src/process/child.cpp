#include "process/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.h"
#include "base/files.h"
#include "process/interrupt.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kReadBytes = 65536;
// More than a pipe holds, so only a descendant that prints for ever is cut short.
constexpr int kReadsAfterEnd = 32;
constexpr double kLongestWaitSeconds = 1e9;

}  // namespace

Clock::time_point deadline_after(double seconds) {
  const std::chrono::duration<double> wait(std::min(seconds, kLongestWaitSeconds));
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Child::Child(const Command& command, bool takes_input) {
  // A pipe and not a socket, because programs open /dev/stdout.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw UserError("cannot start a child: " + errno_text() + ". Try a lower --jobs.");
  output_ = Descriptor(ends[0]);
  const Descriptor far_output(ends[1]);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  Descriptor far_input;
  if (takes_input) std::tie(input_, far_input) = socket_pair();

  Strings arguments;
  for (const auto& [name, value] : command.environment)
    arguments.push_back(std::string(name).append("=").append(value));
  arguments.emplace_back("--");
  append(arguments, command.words);
  guard_.emplace(arguments, far_input.get(), far_output.get());
}

std::optional<Ending> Child::advance(Clock::time_point deadline, const OutputSink& sink) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  std::array<pollfd, 4> watched{{{interrupt_descriptor(), POLLIN, 0},
                                 {guard_->lifeline(), POLLIN, 0},
                                 {output_.get(), POLLIN, 0},
                                 {unsent_.empty() ? -1 : input_.get(), POLLOUT, 0}}};
  poll(watched.data(), watched.size(), static_cast<int>(std::clamp<decltype(+left)>(left, 0, 60'000)));
  throw_if_interrupted();
  if (watched[1].revents != 0) return finish(sink);
  if (left <= 0) return Ending{.kind = Ending::Kind::timed_out};
  if (watched[2].revents != 0) read_output(sink);
  if (watched[3].revents != 0) {
    const ssize_t sent = ::send(input_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0 || errno != EAGAIN)
      unsent_.erase(0, sent < 0 ? std::string::npos : static_cast<std::size_t>(sent));
    if (unsent_.empty()) unsent_.shrink_to_fit();
  }
  return std::nullopt;
}

bool Child::read_output(const OutputSink& sink) {
  std::array<char, kReadBytes> buffer;
  const ssize_t count = read(output_.get(), buffer.data(), buffer.size());
  if (count == 0) output_.reset();
  if (count > 0) sink({buffer.data(), static_cast<std::size_t>(count)});
  return count > 0;
}

Ending Child::finish(const OutputSink& sink) {
  int status = 0;
  const bool reported = recv(guard_->lifeline(), &status, sizeof status, MSG_WAITALL) == sizeof status;
  for (int reads = 0; reads < kReadsAfterEnd && read_output(sink); ++reads) {
  }
  if (!reported) return {.kind = Ending::Kind::signalled, .code = SIGKILL};
  if (WIFSIGNALED(status)) return {.kind = Ending::Kind::signalled, .code = WTERMSIG(status)};
  return {.kind = Ending::Kind::exited, .code = WEXITSTATUS(status)};
}

}  // namespace metric_bisect
