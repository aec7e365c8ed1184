#include "triage/nodes.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <limits>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <thread>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "model/cluster.h"
#include "model/host_list.h"
#include "process/interrupt.h"
#include "process/runner.h"
#include "process/stopwatch.h"
#include "store/triage_json.h"
#include "triage/doctor.h"

namespace metric_bisect {
namespace {

// A line is MARK TASK KIND OFFSET SIZE TEXT, with the text in hexadecimal. srun passes on 1,024 bytes in one
// piece. mpirun cuts its tasks' output every 4,096 bytes, even in mid-line, so each line is sent twice.
constexpr const char* kNodeMark = "@metric-bisect-node";
constexpr std::size_t kBytesInALine = 400;

std::string first_variable_of(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment_variable(name); !value.empty()) return value;
  }
  return {};
}

// What the launcher has told this task about the others. Open MPI's tasks inherit Slurm's variables too.
struct Peers {
  std::string rank;
  std::string count;
  std::string hosts;
  std::string step;

  static Peers of_this_process() {
    Peers peers{first_variable_of({"OMPI_COMM_WORLD_RANK", "PMI_RANK"}),
                first_variable_of({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"})};
    if (!environment_variable("OMPI_COMM_WORLD_SIZE").empty()) return peers;
    if (!peers.count.empty() && environment_variable("SLURM_STEP_NODELIST").empty()) return peers;
    return {environment_variable("SLURM_PROCID"), first_variable_of({"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}),
            first_variable_of({"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"}),
            environment_variable("SLURM_STEP_ID")};
  }
  std::string text() const { return join({rank, count, hosts, step}, " "); }
};

// Two tasks on one node would find the counters busy with each other. A name in the abstract namespace is a
// lock that leaves no file, and goes with its process.
Descriptor wait_for_turn_on(const std::string& host) {
  Descriptor lock(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string name = "metric-bisect-doctor-" + fingerprint(host);
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  while (lock && bind(lock.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
         errno == EADDRINUSE)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return lock;
}

std::string short_name_of(const std::string& host) { return host.substr(0, host.find('.')); }

// As in srun -w, mpirun -H and pdsh -w.
Strings hosts_named_by(const std::string& launcher) {
  std::string list;
  RE2::PartialMatch(launcher, R"re(\s(?:-w ?|-H |--?hosts?[ =]|--nodelist[ =])\s*['"]?([\w.,:\[\]-]+))re",
                    &list);
  RE2::GlobalReplace(&list, R"(:\d+)", "");
  return expand_hosts(list);
}

// Gathers the tasks' lines.
class Roll {
 public:
  // False if the line is not a task's.
  bool take(std::string_view line) {
    static const RE2 marked(fmt::format(R"({} (\w+) (\w+) (\d+) (\d+) ([0-9a-f]*)\s*$)", kNodeMark),
                            RE2::Latin1);
    static const RE2 lost(
        R"(srun: error: (?:([\w.,\[\]-]+): tasks? \d|.*(?:failed on node|Node failure on) ([\w.,\[\]-]*[\w\]])))",
        RE2::Latin1);
    static const RE2 unreachable(
        R"((?:ssh: (?:connect to host|Could not resolve hostname) |^pdsh@\S+ )([\w.-]+)(?: port |: ))",
        RE2::Latin1);
    std::string task;
    std::string kind;
    std::size_t offset = 0;
    std::size_t size = 0;
    std::string hex;
    if (RE2::PartialMatch({line.data(), line.size()}, marked, &task, &kind, &offset, &size, &hex)) {
      static const RE2 label(fmt::format(R"(^([\w.-]+): {})", kNodeMark), RE2::Latin1);
      if (std::string host; RE2::PartialMatch({line.data(), line.size()}, label, &host)) labels_.insert(host);
      std::string& text = tasks_[task][kind];
      if (offset == text.size() && hex.size() == 2 * size) text += from_hex(hex).value_or("");
      return true;
    }
    if (std::string list, other; RE2::PartialMatch({line.data(), line.size()}, lost, &list, &other)) {
      for (const auto& host : expand_hosts(list + other))
        complaints_.emplace(host, clip(printable(line), 200));
    }
    if (std::string host; RE2::PartialMatch({line.data(), line.size()}, unreachable, &host))
      complaints_.emplace(host, clip(printable(line), 200));
    last_line_ = clip(printable(line), 300);
    return false;
  }

  bool is_empty() const { return tasks_.empty(); }
  const std::string& last_line() const { return last_line_; }

  // `failure` says how the launcher ended, if that was not well.
  std::vector<Checkup> answers(const std::string& launcher, const std::string& failure) {
    std::vector<Checkup> all;
    std::set<std::string> heard;
    for (auto& [task, said] : tasks_) {
      heard.insert(short_name_of(said["host"]));
      all.push_back(answer_in(said));
    }
    const Message fix =
        say("Check that the node is up, and that it has metric-bisect at the same path as this machine.");
    for (const auto& name : absent(launcher, heard))
      all.push_back(without_answer(name, "the check did not start there" + complaint_about(name), fix));
    const bool is_explained = std::any_of(all.begin(), all.end(), [](const Checkup& answer) {
      return answer.first_blocker() != nullptr && answer.first_blocker()->rule == kNoAnswer;
    });
    if (!failure.empty() && !has_roster_ && !is_explained) {
      all.push_back(without_answer(kUnnamedNodes,
                                   fmt::format("the launcher {}, and gave no list of its nodes{}", failure,
                                               last_line_.empty() ? "" : " (" + last_line_ + ")"),
                                   say("See which nodes the launcher did not reach. Name them all with its "
                                       "-w or --host, and the missing ones are listed.")));
    }
    std::stable_sort(all.begin(), all.end(),
                     [](const Checkup& a, const Checkup& b) { return a.host < b.host; });
    return all;
  }

 private:
  using Said = std::map<std::string, std::string>;  // by the kind of line

  std::string complaint_about(const std::string& host) const {
    return complaints_.contains(host) ? " (" + complaints_.at(host) + ")" : "";
  }

  Checkup answer_in(Said& said) const {
    const std::string& host = said["host"];
    if (said.contains("error"))
      return without_answer(host, fmt::format("the check was refused there ({})", said["error"]),
                            say("Give every node the files that the options name, at the same paths."));
    try {
      if (const auto answers = parse_checkups(said["answer"], host); !answers.empty()) return answers.front();
    } catch (const UserError&) {
      // The node's answer was cut short.
    }
    return without_answer(host, "the check started there, and did not finish" + complaint_about(host),
                          say("See whether nvidia-smi hangs there, and what dmesg says. A slow node needs a "
                              "larger --timeout."));
  }

  // The nodes, or else the ranks, that should have been heard from.
  Strings absent(const std::string& launcher, const std::set<std::string>& heard) {
    // A launcher that sets no variables passes ours on, and they are about another job step.
    const std::string inherited = Peers::of_this_process().text();
    std::set<std::string> lists;
    std::set<std::string> ranks;
    std::int64_t count = 0;
    for (auto& [task, said] : tasks_) {
      if (said["peers"] == inherited) continue;
      Peers peers;
      RE2::PartialMatch(said["peers"], R"((\d*) (\d{0,6}) (\S*))", &peers.rank, &peers.count, &peers.hosts);
      ranks.insert(peers.rank);
      lists.insert(peers.hosts);
      count = std::max(count, parse_integer(peers.count).value_or(0));
    }
    std::set<std::string> expected;
    for (const auto& list : lists) {
      for (const auto& host : expand_hosts(list)) expected.insert(host);
    }
    for (const auto& host : expected.empty() ? hosts_named_by(launcher) : Strings{}) expected.insert(host);
    has_roster_ = !expected.empty() || (count > 0 && !ranks.contains(""));
    // A node may know itself by another name than the launcher's.
    const bool is_everybody_here = ranks.contains("") || count == 0
                                       ? heard.size() >= expected.size()
                                       : static_cast<std::int64_t>(ranks.size()) >= count;
    if (is_everybody_here) expected.clear();
    for (const auto& [host, line] : complaints_) expected.insert(host);

    Strings names;
    std::copy_if(expected.begin(), expected.end(), std::back_inserter(names), [&](const auto& host) {
      return !heard.contains(short_name_of(host)) && !labels_.contains(host);
    });
    if (!names.empty() || ranks.contains("")) return names;
    for (std::int64_t rank = 0; rank < count; ++rank) {
      if (!ranks.contains(std::to_string(rank))) names.push_back(fmt::format("rank{}", rank));
    }
    return names;
  }

  std::map<std::string, Said> tasks_;
  std::map<std::string, std::string> complaints_;  // the launcher's, by host
  std::set<std::string> labels_;                   // pdsh starts each line with its own name for the node
  bool has_roster_ = false;                        // so it is known who should have answered
  std::string last_line_;
};

}  // namespace

Checkup without_answer(const std::string& host, const std::string& why, const Message& fix) {
  return {.host = host,
          .checks = {{"answer", MachineCheck::Level::blocker, why, Category::unknown, {fix}, kNoAnswer}}};
}

std::vector<Checkup> ask_nodes(const std::string& launcher, const Strings& command, double patience) {
  Roll roll;
  // Time in a queue is no silence.
  std::optional<Stopwatch> silence;
  const Watch watch{.on_lines =
                        [&](std::string_view lines) {
                          for (const std::string_view line : split_views(lines, "\n")) {
                            if (roll.take(line)) silence.emplace();
                          }
                        },
                    .should_stop = [&] { return silence && silence->read() > patience; }};
  std::string failure;
  try {
    const Ending ending = Runner()
                              .run({{"/bin/sh", "-c", launcher + " " + shell_join(command)}},
                                   std::numeric_limits<double>::infinity(), watch)
                              .ending;
    if (!ending.succeeded())
      failure = fmt::format("ended with {} {}", ending.kind == Ending::Kind::exited ? "status" : "signal",
                            ending.code);
    if (ending.kind == Ending::Kind::stopped) failure = "fell silent";
  } catch (const Interrupted&) {
    if (roll.is_empty()) throw;
    failure = "was interrupted";
  }
  if (roll.is_empty()) {
    throw LauncherFailed(
        fmt::format("the launcher started the check on no node ({}). Check that `{} {} --version` works.",
                    roll.last_line().empty() ? "it printed nothing" : roll.last_line(), launcher,
                    shell_quote(command[0])),
        false);
  }
  return roll.answers(launcher, failure);
}

void answer_as_node(const std::function<Checkup()>& check) {
  const std::string host = this_host();
  const std::string task =
      fingerprint_of({host, std::to_string(getpid()), std::to_string(std::random_device()())});
  const auto send = [&](const char* kind, std::string_view text) {
    for (std::size_t at = 0; at < text.size(); at += kBytesInALine) {
      const std::string_view piece = text.substr(at, kBytesInALine);
      const std::string line =
          fmt::format("{} {} {} {} {} {}\n", kNodeMark, task, kind, at, piece.size(), to_hex(piece));
      write_stdout(line);
      write_stdout(line);
    }
  };
  send("host", host);
  send("peers", Peers::of_this_process().text());
  const Descriptor turn = wait_for_turn_on(host);
  try {
    send("answer", checkups_to_json({check()}, false));
  } catch (const UserError& error) {
    send("error", error.what());
  }
}

}  // namespace metric_bisect
