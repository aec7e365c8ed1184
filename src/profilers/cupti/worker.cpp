#include "profilers/cupti/worker.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/installation.h"
#include "base/limits.h"
#include "environment/toolkit.h"
#include "process/stopwatch.h"
#include "profilers/observation.h"

namespace metric_bisect {
namespace {

// Picks the reply out of a worker's output, and classifies the rest.
class ReplyReader {
 public:
  explicit ReplyReader(const RuleBase& rules) : rules_(rules), classifier_(rules) {}

  void feed(Stream stream, std::string_view bytes) {
    if (stream == Stream::errors) return classifier_.feed(bytes);
    for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;
         bytes.remove_prefix(end + 1)) {
      line_ += bytes.substr(0, end);
      end_line();
    }
    line_ += bytes;
    if (line_.size() > limits::kListBytes) end_line();
  }

  bool has_reply() const { return reply_.has_value(); }

  WorkerAnswer finish(Finished finished) {
    end_line();
    WorkerAnswer answer{.result = {.seconds = finished.seconds, .command = {worker_program()}}};
    if (reply_) {
      answer.reply = std::move(*reply_);
      if (!answer.reply.error.empty()) answer.result.outcome = failure_of_text(rules_, answer.reply.error);
    } else {
      answer.result.outcome = failure_of({.finished = std::move(finished), .matches = classifier_.finish()});
    }
    return answer;
  }

 private:
  void end_line() {
    if (auto reply = decode_reply(line_)) {
      reply_ = std::move(reply);
    } else {
      classifier_.feed(line_ + '\n');
    }
    line_.clear();
  }

  const RuleBase& rules_;
  Classifier classifier_;
  std::string line_;
  std::optional<WorkerReply> reply_;
};

}  // namespace

std::string worker_program() { return helper_path("metric-bisect-worker"); }

Workers::Workers(const Tools& tools, const std::string& chosen_cupti)
    : tools_(tools), library_(find_cupti(chosen_cupti, tools.command)) {
  if (chosen_cupti.empty()) spare_libraries_ = installed_cuptis(tools.command);
  std::erase_if(spare_libraries_, [&](const std::string& spare) { return same_file(spare, library_); });
  if (worker_program().empty()) {
    throw Blocked(failure(Category::setup, {"no-core"}, "this metric-bisect was built without CUPTI"),
                  {say("Install the CUDA Toolkit, 12.6 Update 2 or later, or conda, mamba or micromamba, and "
                       "build again. explain, merge, report, --run and --profiler ncu work without it.")});
  }
  if (library_.empty())
    throw Blocked(failure_of_text(
        tools.rules, "cannot load libcupti: neither a CUDA Toolkit nor a Python environment has one"));
}

bool Workers::try_next_library() {
  if (spare_libraries_.empty()) return false;
  use_library(spare_libraries_.front());
  spare_libraries_.erase(spare_libraries_.begin());
  return true;
}

void Workers::use_library(std::string library) {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
  library_ = std::move(library);
}

WorkerAnswer Workers::exchange(Child& child, const WorkerRequest& request, double timeout,
                               bool& alive) const {
  Stopwatch stopwatch;
  ReplyReader reader(tools_.rules);
  std::optional<Ending> ending;
  child.send(encode(request));
  while (!ending && !reader.has_reply()) {
    ending = child.advance([&](Stream stream, std::string_view bytes) { reader.feed(stream, bytes); });
    if (!ending && !reader.has_reply() && stopwatch.read() >= timeout)
      ending = {.kind = Ending::Kind::timed_out};
  }
  alive = !ending;
  return reader.finish({.ending = ending.value_or(Ending{}), .seconds = stopwatch.read()});
}

WorkerAnswer Workers::ask(const WorkerRequest& request, double timeout) {
  if (tools_.runner.uses_launcher()) return ask_once(request, timeout);
  std::unique_ptr<Child> child;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    child = std::move(idle_.back());
    idle_.pop_back();
  }
  WorkerAnswer answer;
  bool alive = false;
  if (child) answer = exchange(*child, request, timeout, alive);
  // A used worker may have died of an earlier request, so only a new one's death is this request's.
  if (!child || (!alive && answer.result.outcome.category != Category::timeout)) {
    child = std::make_unique<Child>(
        Command{in_environment(tools_.environment, {worker_program()}), {{kCuptiVariable, library_}}}, true);
    answer = exchange(*child, request, timeout, alive);
  }
  if (const std::scoped_lock lock(mutex_); alive) idle_.push_back(std::move(child));
  return answer;
}

WorkerAnswer Workers::ask_once(const WorkerRequest& request, double timeout, Environment environment) {
  const ScratchFolder folder(tools_.runner.scratch());
  environment[kCuptiVariable] = library_;
  ReplyReader reader(tools_.rules);
  const Command command{
      in_environment(tools_.environment, {worker_program(), folder.write("request", encode(request))}),
      std::move(environment)};
  return reader.finish(tools_.runner.run(
      command, timeout,
      {.on_stream = [&](Stream stream, std::string_view bytes) { reader.feed(stream, bytes); }}));
}

WorkerReply Workers::require(const WorkerRequest& request, const Environment& environment) {
  const bool touches_gpu = request.operation == Operation::survey_devices;
  WorkerAnswer answer;
  retry_launch([&] {
    answer = touches_gpu ? ask_once(request, tools_.query_timeout, environment)
                         : ask(request, tools_.query_timeout);
  });
  const Outcome& outcome = answer.result.outcome;
  const bool is_first_call =
      request.operation == Operation::list_chips || request.operation == Operation::survey_devices;
  if (outcome.category == Category::crash && is_first_call)
    throw Blocked(outcome, {say("CUPTI 13.2 is known to crash where there is no driver. Give another with "
                                "--cupti DIR, or use a machine that has a driver.")});
  if (!outcome.succeeded()) throw Blocked(outcome);
  return std::move(answer.reply);
}

}  // namespace metric_bisect
