#include "process/relay.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <vector>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "process/stopwatch.h"

namespace metric_bisect {
namespace {

constexpr std::size_t kExcerptBytes = limits::kMebibyte / 4;
constexpr std::array kPassedSignals{SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM};

volatile std::sig_atomic_t relayed_process = 0;
volatile std::sig_atomic_t has_passed_a_signal = 0;

void pass_signal_on(int signal) {
  if (signal == SIGCHLD) return;
  has_passed_a_signal = 1;
  kill(relayed_process, signal);
}

void add_to_excerpt(std::string& excerpt, std::string_view bytes) {
  excerpt += bytes;
  if (excerpt.size() > 3 * kExcerptBytes) excerpt.erase(kExcerptBytes, excerpt.size() - 2 * kExcerptBytes);
}

std::string path_of_stream(int stream) { return fmt::format("/proc/self/fd/{}", stream); }

struct Pipe {
  Descriptor reading;
  Descriptor writing;

  void open() {
    std::array<int, 2> ends{-1, -1};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
    reading = Descriptor(ends[0]);
    writing = Descriptor(ends[1]);
  }
};

// Standard output or standard error. A file is left to the program, and read afterwards.
struct RelayedStream {
  int number = 0;
  std::optional<off_t> start_in_file;
  Pipe pipe;

  void open() {
    struct stat status {};
    if (fstat(number, &status) != 0) return;
    if (!S_ISREG(status.st_mode)) return pipe.open();
    start_in_file = (fcntl(number, F_GETFL) & O_APPEND) != 0 ? status.st_size : lseek(number, 0, SEEK_CUR);
  }

  // False if nothing was there to pass on.
  bool pass_on(Relayed& relayed, int wait_milliseconds) {
    pollfd waiting{pipe.reading.get(), POLLIN, 0};
    if (!pipe.reading || poll(&waiting, 1, wait_milliseconds) <= 0) return false;
    std::array<char, 65536> bytes;
    const ssize_t count = read(pipe.reading.get(), bytes.data(), bytes.size());
    if (count == 0) pipe.reading.reset();
    if (count <= 0) return false;
    add_to_excerpt(relayed.output, {bytes.data(), static_cast<std::size_t>(count)});
    try {
      write_all(number, {bytes.data(), static_cast<std::size_t>(count)}, "the output");
    } catch (const UserError&) {
      relayed.lost_its_reader = true;
      pipe.reading.reset();
    }
    return true;
  }
};

class Relay {
 public:
  explicit Relay(const std::string& input_copy) {
    struct stat output {};
    struct stat errors {};
    // Two pipes to one place would change the order of the lines.
    shares_stream_ = fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
                     output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
    streams_[0].open();
    if (!shares_stream_) streams_[1].open();

    std::error_code ignored;
    const std::string input = path_of_stream(STDIN_FILENO);
    if (std::filesystem::is_fifo(input, ignored)) {
      keep_piped_input_in(input_copy);
      input_.open();
      feeder_.emplace(std::move(input_.writing));
    } else if (std::filesystem::is_regular_file(input, ignored)) {
      relayed_.input_is_whole = std::filesystem::file_size(input, ignored) <= limits::kListBytes;
      if (relayed_.input_is_whole)
        std::ofstream(input_copy) << std::ifstream(input).seekg(lseek(STDIN_FILENO, 0, SEEK_CUR)).rdbuf();
    }
  }

  Relayed run(const std::string& program, const Strings& words, double timeout) {
    start(program, words);
    Stopwatch stopwatch;
    bool is_out_of_time = false;
    int status = 0;
    while (waitpid(relayed_process, &status, WNOHANG) == 0) {
      const auto [fed, awaited] = feeder_ ? feeder_->awaited() : std::pair<int, short>{-1, 0};
      std::array<pollfd, 3> watched{{{streams_[0].pipe.reading.get(), POLLIN, 0},
                                     {streams_[1].pipe.reading.get(), POLLIN, 0},
                                     {fed, awaited, 0}}};
      poll(watched.data(), watched.size(), kMillisecondsBetweenLooks);
      for (RelayedStream& stream : streams_) stream.pass_on(relayed_, 0);
      if (feeder_ && watched[2].revents != 0) feeder_->feed();
      if (timeout > 0 && stopwatch.read() > timeout && !std::exchange(is_out_of_time, true))
        kill(relayed_process, SIGTERM);
    }
    // The child's id may now be another process's.
    for (const int signal : kPassedSignals) std::signal(signal, SIG_DFL);
    relayed_.was_signalled = has_passed_a_signal != 0;
    relayed_.ending = WIFSIGNALED(status) ? Ending{Ending::Kind::signalled, WTERMSIG(status)}
                                          : Ending{Ending::Kind::exited, WEXITSTATUS(status)};
    if (is_out_of_time) relayed_.ending = {Ending::Kind::timed_out, SIGTERM};
    if (feeder_ && !feeder_->settle(input_.reading.get())) relayed_.input_is_whole = false;
    feeder_.reset();
    for (RelayedStream& stream : streams_) finish(stream);
    return relayed_;
  }

 private:
  static constexpr int kMillisecondsBetweenLooks = 50;

  void start(const std::string& program, const Strings& words) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    relayed_process = fork();
    if (relayed_process <= 0) {
      // If no process can be made, the program still runs, and is not listened to.
      if (relayed_process == 0) connect_program();
      sigprocmask(SIG_SETMASK, &before, nullptr);
      become(program, words);
    }
    for (const int signal : kPassedSignals) {
      if (std::signal(signal, pass_signal_on) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
    std::signal(SIGCHLD, pass_signal_on);
    for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    for (RelayedStream& stream : streams_) stream.pipe.writing.reset();
  }

  void connect_program() const {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (input_.reading) dup2(input_.reading.get(), STDIN_FILENO);
    for (const RelayedStream& stream : streams_) {
      const Descriptor& pipe = streams_.at(shares_stream_ ? 0 : stream.number - 1).pipe.writing;
      if (pipe) dup2(pipe.get(), stream.number);
    }
  }

  void finish(RelayedStream& stream) {
    // More than a pipe holds, so that a worker which prints for ever does not keep this process.
    constexpr int kLastReads = 4;
    if (stream.start_in_file)
      relayed_.output += excerpt_of(path_of_stream(stream.number), *stream.start_in_file);
    for (int reads = 0; reads < kLastReads && stream.pass_on(relayed_, 0); ++reads) {
    }
    if (!stream.pipe.reading || fork() != 0) return;
    // The program has left a worker, whose output still has to arrive.
    close(STDOUT_FILENO + STDERR_FILENO - stream.number);
    while (stream.pipe.reading) stream.pass_on(relayed_, -1);
    _exit(0);
  }

  std::array<RelayedStream, 2> streams_{{{STDOUT_FILENO}, {STDERR_FILENO}}};
  bool shares_stream_ = false;
  Pipe input_;
  std::optional<InputFeeder> feeder_;
  Relayed relayed_;
};

}  // namespace

Relayed relay(const std::string& program, const Strings& words, const std::string& input_copy,
              double timeout) {
  return Relay(input_copy).run(program, words, timeout);
}

void end_like(Ending ending) {
  if (ending.kind != Ending::Kind::exited) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(ending.code, SIG_DFL);
    raise(ending.code);
  }
  _exit(ending.code);
}

void become(const std::string& program, Strings words) {
  constexpr int kNotFound = 127;
  std::vector<char*> arguments;
  for (auto& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(program.c_str(), arguments.data());
  std::fputs((words[0] + ": command not found\n").c_str(), stderr);
  _exit(kNotFound);
}

std::string excerpt_of(const std::string& path, std::streamoff offset) {
  std::string excerpt;
  std::ifstream file(path, std::ios::binary);
  std::string bytes(kExcerptBytes, '\0');
  for (file.seekg(offset); file.read(bytes.data(), kExcerptBytes).gcount() > 0;)
    add_to_excerpt(excerpt, std::string_view(bytes).substr(0, static_cast<std::size_t>(file.gcount())));
  return excerpt;
}

}  // namespace metric_bisect
