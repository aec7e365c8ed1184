#include "process/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/strings.h"
#include "process/interrupt.h"

namespace metric_bisect {

double cpu_seconds_under(pid_t root) {
  // Places in /proc/PID/stat, counted from the field after the name.
  constexpr std::size_t kParent = 1;
  constexpr std::size_t kFirstTime = 11;
  constexpr std::size_t kLastTime = 14;

  std::multimap<std::int64_t, std::int64_t> children;
  std::map<std::int64_t, std::int64_t> ticks;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const auto process = parse_integer(entry->path().filename().string());
    if (!process) continue;
    const std::string stat = read_if_present(entry->path() / "stat");
    const auto fields = split_views(std::string_view(stat).substr(stat.rfind(')') + 1), " ");
    if (fields.size() <= kLastTime) continue;
    children.emplace(parse_integer(fields[kParent]).value_or(0), *process);
    for (std::size_t field = kFirstTime; field <= kLastTime; ++field)
      ticks[*process] += parse_integer(fields[field]).value_or(0);
  }

  // The guard's two processes are ours, and looking for workers keeps them busy.
  ticks[root] = 0;
  for (auto [inner, end] = children.equal_range(root); inner != end; ++inner) ticks[inner->second] = 0;
  std::int64_t total = 0;
  for (std::vector<std::int64_t> open{root}; !open.empty();) {
    const std::int64_t process = open.back();
    open.pop_back();
    total += ticks[process];
    while (auto child = children.extract(process)) open.push_back(child.mapped());
  }
  return static_cast<double>(total) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

namespace {

constexpr std::size_t kReadBytes = 65536;
// More than a pipe holds, so only a descendant that prints for ever is cut short.
constexpr int kReadsAfterEnd = 32;
// How soon a timeout or news from the injected library is noticed.
constexpr int kLongestWaitMilliseconds = 50;

// A pipe and not a socket, because programs open /dev/stdout. Returns the end to write to.
Descriptor open_pipe(Descriptor& near_end) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw UserError("cannot start a child: " + errno_text() + ". Try a lower --jobs.");
  near_end = Descriptor(ends[0]);
  fcntl(near_end.get(), F_SETFL, O_NONBLOCK);
  return Descriptor(ends[1]);
}

}  // namespace

Child::Child(const Command& command, bool takes_input) {
  const Descriptor far_output = open_pipe(outputs_[0]);
  const Descriptor far_errors = open_pipe(outputs_[1]);
  Descriptor far_input;
  if (InputFeeder::serves(command.input_path)) {
    feeder_.emplace(open_pipe(far_input));
    fcntl(far_input.get(), F_SETFL, 0);
  } else if (!command.input_path.empty()) {
    far_input = Descriptor(open(command.input_path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!far_input)
      throw UserError("cannot read " + command.input_path + ": " + errno_text() + ". Check --stdin.");
  }
  if (takes_input) std::tie(input_, far_input) = socket_pair();

  Strings arguments;
  for (const auto& [name, value] : command.environment)
    arguments.push_back(std::string(name).append("=").append(value));
  // A script may call sudo where no word of the command shows it.
  const std::string no_sudo = find_program("sudo").empty() ? "" : helper_path("no-sudo");
  if (!no_sudo.empty()) arguments.push_back("PATH=" + no_sudo + ":" + environment_variable("PATH"));
  arguments.emplace_back("--");
  for (const auto& word : command.words) {
    const bool sets_path = !no_sudo.empty() && command.words[0] == "env" && word.starts_with("PATH=");
    arguments.push_back(sets_path ? "PATH=" + no_sudo + ":" + word.substr(word.find('=') + 1) : word);
  }
  guard_.emplace(arguments, far_input.get(), far_output.get(), far_errors.get());
}

std::optional<Ending> Child::advance(const StreamSink& sink) {
  const auto [fed, awaited] = feeder_ ? feeder_->awaited() : std::pair<int, short>{-1, 0};
  std::array<pollfd, 6> watched{{{interrupt_descriptor(), POLLIN, 0},
                                 {guard_->lifeline(), POLLIN, 0},
                                 {outputs_[0].get(), POLLIN, 0},
                                 {outputs_[1].get(), POLLIN, 0},
                                 {unsent_.empty() ? -1 : input_.get(), POLLOUT, 0},
                                 {fed, awaited, 0}}};
  poll(watched.data(), watched.size(), kLongestWaitMilliseconds);
  throw_if_interrupted();
  if (feeder_ && watched[5].revents != 0) feeder_->feed();
  // The guard writes the program's status, and then closes its end once the workers have ended too.
  if (watched[1].revents != 0 && !own_ending_) {
    own_ending_ = receive_ending();
  } else if (watched[1].revents != 0) {
    for (const Stream stream : {Stream::output, Stream::errors}) {
      for (int reads = 0; reads < kReadsAfterEnd && read_from(stream, sink); ++reads) {
      }
    }
    return own_ending_;
  }
  if (watched[2].revents != 0) read_from(Stream::output, sink);
  if (watched[3].revents != 0) read_from(Stream::errors, sink);
  if (watched[4].revents != 0) {
    const ssize_t sent = ::send(input_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0 || errno != EAGAIN)
      unsent_.erase(0, sent < 0 ? std::string::npos : static_cast<std::size_t>(sent));
    if (unsent_.empty()) unsent_.shrink_to_fit();
  }
  return std::nullopt;
}

double Child::cpu_seconds() const { return guard_ ? cpu_seconds_under(guard_->process()) : 0; }

bool Child::read_from(Stream stream, const StreamSink& sink) {
  Descriptor& pipe = outputs_.at(static_cast<std::size_t>(stream));
  std::array<char, kReadBytes> buffer;
  const ssize_t count = read(pipe.get(), buffer.data(), buffer.size());
  if (count == 0) pipe.reset();
  if (count > 0) sink(stream, {buffer.data(), static_cast<std::size_t>(count)});
  return count > 0;
}

Ending Child::receive_ending() {
  int status = 0;
  const bool reported = recv(guard_->lifeline(), &status, sizeof status, MSG_WAITALL) == sizeof status;
  if (!reported) return {.kind = Ending::Kind::signalled, .code = SIGKILL};
  if (WIFSIGNALED(status)) return {.kind = Ending::Kind::signalled, .code = WTERMSIG(status)};
  return {.kind = Ending::Kind::exited, .code = WEXITSTATUS(status)};
}

}  // namespace metric_bisect
