#include <doctest/doctest.h>

#include <filesystem>

#include "diagnosis/machine.h"
#include "process/runner.h"
#include "profilers/observation.h"
#include "profilers/typed_command.h"

namespace metric_bisect {
namespace {

TEST_CASE("a typed command is split where its profiler would split it") {
  const TypedCommand ncu(backend_of(ProfilerKind::ncu),
                         {"ncu", "-fo", "out", "--nvtx", "--metric=a,b", "-kscale", "--print-summary", "none",
                          "./app", "--set", "x"});
  CHECK(ncu.program() == Strings{"./app", "--set", "x"});
  CHECK(ncu.values_of("metrics") == Strings{"a,b"});
  CHECK(ncu.options_without({"export", "force-overwrite", "metrics", "print-"}) ==
        Strings{"--nvtx", "--kernel-name", "scale"});
  // -s takes a value in ncu, and none in nvprof.
  CHECK(TypedCommand(backend_of(ProfilerKind::ncu), {"ncu", "-s", "3", "app"}).program() == Strings{"app"});
  CHECK(TypedCommand(backend_of(ProfilerKind::nvprof), {"nvprof", "-s", "python", "app"}).program() ==
        Strings{"python", "app"});
}

TEST_CASE("a clean exit with missing data is a failure") {
  const Table table{{{"a__x.sum"}, {"a__y.sum"}},
                    {{.kernel = SharedText("k"), .values = Cells(Strings{"0", ""})}}};
  CHECK(check_values(table, {"a__x.sum", "a__x"}).succeeded());
  CHECK(check_values(table, {"a__x.sum", "a__y.sum", "a__z.sum"}).suspects ==
        Strings{"a__y.sum", "a__z.sum"});
  CHECK(check_values({}, {"a__x.sum"}).category == Category::no_kernels);
}

TEST_CASE("the platform is told from its files") {
  Runner runner;
  for (const auto& [file, text, platform] : {std::tuple{"other", "", "bare-metal"},
                                             {"proc/version", "5.15-microsoft-standard-WSL2", "wsl"},
                                             {"etc/nv_tegra_release", "", "jetson"},
                                             {".dockerenv", "", "container"},
                                             {"sys/class/dmi/id/sys_vendor", "Amazon EC2", "rented"}}) {
    const ScratchFolder root(runner.scratch());
    std::filesystem::create_directories(std::filesystem::path(root.path(file)).parent_path());
    root.write(file, text);
    const std::string expected = platform;
    CHECK(detect_platform(root.path() + "/") == expected);
  }
}

}  // namespace
}  // namespace metric_bisect
