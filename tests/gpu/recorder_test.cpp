#include "gpu/inject/recorder.h"

#include <doctest/doctest.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace metric_bisect::gpu {
namespace {

using namespace std::chrono_literals;

// What a test sets, and what the recorder did.
struct World {
  std::vector<double> ranges;  // of the batch that is running, each with its kernel's work
  bool is_running = false;
  int sessions = 0;
  int open_sessions = 0;
  bool is_capturing = false;
  bool has_waiting_work = false;
  bool is_wanted = false;
  bool stop_fails = false;
  Gpu::Clock::time_point now;
  std::vector<ProcessReply> replies;
};

class FakeSession final : public Session {
 public:
  FakeSession(World& world, std::size_t capacity) : world_(world), capacity_(capacity) {
    ++world.sessions;
    ++world.open_sessions;
  }
  ~FakeSession() override {
    --world_.open_sessions;
    world_.is_running = false;
  }

  std::size_t capacity() const override { return capacity_; }
  void start(int /*pass*/) override { world_.is_running = true; }
  void before_launch() override {}
  void after_launch() override {}
  std::size_t stop() override {
    // A real one would wait for ever, or spoil the capture.
    CHECK(!world_.has_waiting_work);
    CHECK(!world_.is_capturing);
    if (world_.stop_fails) throw std::runtime_error("stop failed");
    world_.is_running = false;
    stopped_ = std::exchange(world_.ranges, {});
    return stopped_.size();
  }
  Values values(std::size_t range) override { return {stopped_.at(range)}; }
  const Bytes& counter_data() const override { return counter_data_; }

 private:
  World& world_;
  std::size_t capacity_;
  std::vector<double> stopped_;
  Bytes counter_data_;
};

class FakeGpu final : public Gpu {
 public:
  explicit FakeGpu(World& world) : world_(world) {}

  std::vector<MetricGroup> configure() override { return {{.metrics = {"work"}}}; }
  bool is_capturing() const override { return world_.is_capturing; }
  bool wait_for_other_work(const Place& /*place*/) override { return other_work_has_ended(); }
  bool wait_for(const Launch& /*launch*/) override { return other_work_has_ended(); }
  bool other_work_has_ended() override { return !world_.has_waiting_work; }
  void prepare(const Launch& /*launch*/) override { CHECK(!world_.has_waiting_work); }
  std::unique_ptr<Session> open(const Purpose& /*purpose*/, std::size_t most_launches) override {
    return std::make_unique<FakeSession>(world_, most_launches);
  }
  bool is_wanted_by_another_process() const override { return world_.is_wanted; }
  void announce_overlap() override {}
  void send(const ProcessReply& reply) override { world_.replies.push_back(reply); }
  std::string save(const Bytes& /*counter_data*/) override { return {}; }
  Clock::time_point now() const override { return world_.now; }

 private:
  World& world_;
};

struct Recording {
  using Work = std::vector<double>;

  // The kernel's work is its launch's number. `meanwhile` happens during the call.
  bool launch(
      Launch launch = {.choice = Choice::profile}, const std::function<void()>& meanwhile = [] {}) {
    launch.record.number = ++launches;
    const bool is_recorded = recorder.begin(launch);
    CHECK(world.is_running == (is_recorded || has_open_range));
    if (is_recorded) world.ranges.push_back(static_cast<double>(launches));
    meanwhile();
    if (is_recorded) recorder.end(std::move(launch), true);
    return is_recorded;
  }

  Work rows() const {
    Work work;
    for (const ProcessReply& reply : world.replies) {
      for (const LaunchRecord& row : reply.launches) {
        CHECK(row.values.at(0) == static_cast<double>(row.number));
        work.push_back(static_cast<double>(row.number));
      }
    }
    return work;
  }

  std::uint64_t left_out(LeftOut reason) { return tally.lock()->launch_counts().left_out[reason]; }

  World world;
  WorkerRequest request;
  Tally tally{Selection{}};
  Recorder recorder{request, std::make_unique<FakeGpu>(world), tally};
  std::uint64_t launches = 0;
  bool has_open_range = false;
};

TEST_CASE_FIXTURE(Recording, "a full batch is read at once, and one session serves them all") {
  for (int i = 0; i < 600; ++i) launch();
  CHECK(rows().size() == 576);
  recorder.close();
  CHECK(rows().size() == 600);
  CHECK(world.sessions == 1);
}

TEST_CASE_FIXTURE(Recording, "only a kernel that is known to end may go into a running batch") {
  launch();
  CHECK(launch({.choice = Choice::indifferent}));
  launch();
  CHECK(!launch({.choice = Choice::skipped}));
  CHECK(rows() == Work{1, 3});
}

TEST_CASE_FIXTURE(Recording, "a launch that cannot have the GPU alone is left out, and later ones are not") {
  world.has_waiting_work = true;
  CHECK(!launch());
  world.has_waiting_work = false;
  world.is_capturing = true;
  CHECK(!launch());
  world.is_capturing = false;
  launch();
  recorder.close();
  CHECK(rows() == Work{3});
  CHECK(left_out(LeftOut::waiting_for_peer) == 1);
  CHECK(left_out(LeftOut::during_capture) == 1);
}

TEST_CASE_FIXTURE(Recording,
                  "a graph that waits for the program keeps its batch open, and costs only its own row") {
  Launch graph{.choice = Choice::profile, .may_wait_for_host = true};
  graph.record.flags.add(RowFlag::whole_graph);
  launch(graph);
  launch(graph, [&] { world.has_waiting_work = has_open_range = true; });
  CHECK(!launch());
  recorder.close();
  world.has_waiting_work = has_open_range = false;
  launch();
  recorder.close();
  CHECK(rows() == Work{1, 4});
  CHECK(left_out(LeftOut::still_waiting) == 1);
}

TEST_CASE_FIXTURE(Recording,
                  "a range too many shifts no value, and costs one row once launches are read singly") {
  const auto run = [&] {
    launch();
    launch({.choice = Choice::profile}, [&] { world.ranges.push_back(-1); });
    launch();
    recorder.close();
  };
  run();
  CHECK(rows().empty());
  const LaunchSpan unmatched = world.replies.back().unmatched.value_or(LaunchSpan{});
  request.read_singly = {unmatched};
  launches = 0;
  run();
  CHECK(rows() == Work{1, 3});
}

TEST_CASE_FIXTURE(Recording, "an old batch is sent, and an idle process hands the counters over") {
  launch();
  world.now += 400ms;
  recorder.do_what_is_due();
  CHECK(rows().empty());
  world.now += 200ms;
  recorder.do_what_is_due();
  CHECK(rows() == Work{1});
  CHECK(world.open_sessions == 1);
  world.is_wanted = true;
  world.now += 100ms;
  recorder.do_what_is_due();
  CHECK(world.open_sessions == 0);
}

TEST_CASE_FIXTURE(Recording, "after a failure no session is left, and no launch is touched") {
  launch();
  world.stop_fails = true;
  recorder.stop();
  CHECK(world.open_sessions == 0);
  CHECK(!launch());
  CHECK(left_out(LeftOut::collecting_off) == 1);
}

TEST_CASE("only a kernel that was profiled before may be measured for nothing") {
  LaunchChooser chooser({.kernel = "^a|nccl", .skip_kernel = R"(\<int\>)", .per_kernel = 1});
  const auto choose = [&](const std::string& kernel) {
    return chooser.choose({kernel, 0, Shape{}, OpenRanges{}}).choice;
  };
  CHECK(choose("b") == Choice::leave_alone);
  CHECK(choose("a") == Choice::profile);
  CHECK(choose("a") == Choice::indifferent);
  CHECK(choose("a<int>") == Choice::skipped);
  CHECK(choose("a(int)") == Choice::profile);
  CHECK(choose("ncclKernel") == Choice::profile);
  CHECK(choose("nvshmemi_barrier") == Choice::must_overlap);
}

}  // namespace

}  // namespace metric_bisect::gpu
