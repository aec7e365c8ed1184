#pragma once

#include <cuda.h>

#include <memory>

namespace metric_bisect::gpu {

// What is left to do when a driver call returns. It owns whatever must last until then, such as a lock.
class AtExit {
 public:
  AtExit() = default;

  // `work` is given the call's result.
  template <class Work>
  static AtExit run(Work work) {
    struct Holder final : Base {
      explicit Holder(Work given) : work(std::move(given)) {}
      void finish(CUresult& result) override { work(result); }
      Work work;
    };
    AtExit at_exit;
    at_exit.work_ = std::make_unique<Holder>(std::move(work));
    return at_exit;
  }

  static AtExit in_turn(AtExit first, AtExit second) {
    if (!first.work_ || !second.work_) return first.work_ ? std::move(first) : std::move(second);
    return run([first = std::move(first), second = std::move(second)](CUresult& result) mutable {
      first.finish(result);
      second.finish(result);
    });
  }

  void finish(CUresult& result) {
    if (const auto work = std::move(work_)) work->finish(result);
  }

 private:
  struct Base {
    virtual ~Base() = default;
    virtual void finish(CUresult& result) = 0;
  };

  std::unique_ptr<Base> work_;
};

}  // namespace metric_bisect::gpu
