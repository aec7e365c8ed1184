#include "gpu/inject/rotation.h"

#include <doctest/doctest.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace metric_bisect::gpu {
namespace {

// A range's one byte is its value.
class FakeMean final : public Mean {
 public:
  void add(const Bytes& counter_data, std::size_t range) override {
    total_ += counter_data.at(range);
    ++count_;
  }
  Values values() const override { return {total_ / count_}; }

 private:
  double total_ = 0;
  double count_ = 0;
};

struct Rotating {
  static MetricGroup group(int passes) {
    return {{"smsp__inst_executed.sum"}, passes, [](const Bytes& /*model*/) {
              return std::make_unique<FakeMean>();
            }};
  }

  Step launch(const std::string& kernel, std::uint8_t work) {
    const LaunchRecord record{.kernel = kernel, .values = {work}};
    const Step step = rotation.choose(record);
    rotation.add(record, step, {work}, 0);
    return step;
  }

  Rotation rotation{{group(2), group(1)}};
};

TEST_CASE_FIXTURE(Rotating,
                  "a kernel gets every pass in its first launches, and the pass then changes rarely") {
  const std::vector<Step> first{launch("a", 5), launch("a", 5), launch("a", 5)};
  CHECK(first == std::vector<Step>{{0, 0}, {0, 1}, {1, 0}});
  int changes = 0;
  Step last = first.back();
  for (int i = 3; i < 10'000; ++i) {
    const Step step = launch("a", 5);
    changes += std::exchange(last, step) == step ? 0 : 1;
  }
  CHECK(changes < 60);
  const LaunchRecord row = rotation.take_changed_rows().at(0);
  CHECK(row.launches == 10'000);
  CHECK(row.values == Values{5, 5});
  CHECK(!row.flags.has(RowFlag::too_few_launches));
  CHECK(!row.flags.has(RowFlag::uneven_work));
  CHECK(rotation.take_changed_rows().empty());
}

TEST_CASE_FIXTURE(Rotating, "every pass sees the second half of a run") {
  std::set<std::pair<std::size_t, int>> late;
  for (int i = 0; i < 60; ++i) {
    const Step step = launch("a", i < 30 ? 10 : 90);
    if (i >= 30) late.emplace(step.group, step.pass);
  }
  CHECK(late.size() == 3);
  CHECK(rotation.take_changed_rows().at(0).flags.has(RowFlag::uneven_work));
}

TEST_CASE_FIXTURE(Rotating, "a row says when it lacks a pass, and when its launches differ") {
  launch("rare", 5);
  for (int i = 0; i < 12; ++i) launch("uneven", i % 2 == 0 ? 10 : 90);
  const std::vector<LaunchRecord> rows = rotation.take_changed_rows();
  CHECK(rows.at(0).flags.has(RowFlag::too_few_launches));
  CHECK(rows.at(0).values == Values{5, std::nullopt});
  CHECK(rows.at(1).flags.has(RowFlag::uneven_work));
}

}  // namespace

}  // namespace metric_bisect::gpu
