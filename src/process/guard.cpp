#include "process/guard.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <utility>

#if __has_include(<boost/process/v1.hpp>)
#define BOOST_PROCESS_VERSION 1
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
namespace boost_process = boost::process::v1;
#else
#include <algorithm>
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
namespace boost_process = boost::process;
#endif

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "process/guard_protocol.h"

namespace metric_bisect {

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw UserError("cannot start a child: " + errno_text() + ". Try a lower --jobs.");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Guard::Guard(const Strings& arguments, int input, int output, int errors) {
  const std::string program = helper_path(kGuardProgram);
  if (program.empty())
    throw UserError(std::string(kGuardProgram) + " is missing. Install metric-bisect again.");
  auto ends = socket_pair();
  lifeline_ = std::move(ends.first);
  const int far_end = ends.second.get();
  Strings words{std::to_string(far_end)};
  append(words, arguments);
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  const auto set_up = [&](auto& /*executor*/) {
    // In its own session, Ctrl-C reaches the main process alone and is never taken for a probe's outcome.
    setsid();
    dup2(input < 0 ? nothing.get() : input, STDIN_FILENO);
    dup2(output < 0 ? nothing.get() : output, STDOUT_FILENO);
    dup2(errors < 0 ? nothing.get() : errors, STDERR_FILENO);
    fcntl(far_end, F_SETFD, 0);
  };

  // Boost's own error pipe would leak into a child that another thread starts at the same moment.
  static std::mutex starting;
  const std::scoped_lock lock(starting);
  try {
    boost_process::child child(boost_process::exe = program, boost_process::args = words,
                               boost_process::extend::on_exec_setup = set_up);
    process_ = child.id();
    child.detach();
  } catch (const std::system_error& error) {
    throw UserError("cannot start a child: " + error.code().message() +
                    ". Try a lower --jobs, or a shorter command.");
  }
}

Guard::~Guard() {
  shutdown(lifeline_.get(), SHUT_WR);
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace metric_bisect
