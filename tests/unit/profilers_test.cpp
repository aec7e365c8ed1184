#include <doctest/doctest.h>

#include <filesystem>

#include "base/error.h"
#include "command_line/typed_command.h"
#include "model/chips.h"
#include "model/kernel_name.h"
#include "probing/machine.h"
#include "process/runner.h"
#include "profilers/observation.h"
#include "profilers/wrapper.h"
#include "triage/services.h"

namespace metric_bisect {
namespace {

TypedCommand parsed(ProfilerKind kind, const std::string& line) {
  return parse_command(command_line_of(backend_of(kind)).grammar, split(line, " "), 0);
}

TEST_CASE("a typed command is split where its profiler would split it") {
  const TypedCommand ncu =
      parsed(ProfilerKind::ncu, "ncu -fo out --nvtx --metric=a,b -kscale --print-summary none ./app --set x");
  CHECK(ncu.program == Strings{"./app", "--set", "x"});
  CHECK(ncu.values_of("metrics") == Strings{"a,b"});
  CHECK(ncu.without({"export", "force-overwrite", "metrics", "print-"}).option_words() ==
        Strings{"--nvtx", "-kscale"});
  // -s takes a value in ncu, and none in nvprof.
  CHECK(parsed(ProfilerKind::ncu, "ncu -s 3 app").program == Strings{"app"});
  CHECK(parsed(ProfilerKind::nvprof, "nvprof -s python app").program == Strings{"python", "app"});
  CHECK(parsed(ProfilerKind::nsys, "nsys profile -t cuda --stats=true app").program == Strings{"app"});
}

TEST_CASE("an option that no table lists does not swallow the program") {
  CHECK(parsed(ProfilerKind::ncu, "ncu --new-flag -o rep ./app").program == Strings{"./app"});
  CHECK(parsed(ProfilerKind::ncu, "ncu --new-flag /bin/sh x").program == Strings{"/bin/sh", "x"});
  CHECK(parsed(ProfilerKind::ncu, "ncu --section-folder /tmp ./app").program == Strings{"./app"});
}

TEST_CASE("a changed option keeps its place and its spelling") {
  const TypedCommand ncu = parsed(ProfilerKind::ncu, "ncu -k a -c 1 app");
  CHECK(join(ncu.with("kernel-name", "b").with("kill", "yes").words(), " ") ==
        "ncu -k b -c 1 --kill yes app");
}

TEST_CASE("the profiler is found behind a wrapper, and not among a program's arguments") {
  const auto wrapper_of = [](const std::string& line) {
    Target target;
    take_program(split(line, " "), {}, target);
    return target.typed_command.empty() ? "none" : join(target.wrapper, " ");
  };
  CHECK(wrapper_of("A=1 B=2 ncu ./app") == "env A=1 B=2");
  CHECK(wrapper_of("timeout 60 nice -n 5 /opt/x/ncu ./app") == "timeout 60 nice -n 5");
  CHECK(wrapper_of("torchrun --no-python ncu python train.py") == "torchrun --no-python");
  CHECK(wrapper_of("./site.sh nsys profile /bin/true") == "./site.sh");
  CHECK(wrapper_of("python bench.py --tool ncu --size 3 large") == "none");
  CHECK(wrapper_of("python bench.py ncu") == "none");
}

TEST_CASE("a kernel's function name") {
  CHECK(function_name("void at::(anonymous namespace)::fill<a::b<(bool)1>, 4>(int, c::d)") == "fill");
  CHECK(function_name("std::enable_if<true, void>::type run<float>(float*)") == "run");
  CHECK(function_name("ampere_sgemm_128x64_nn") == "ampere_sgemm_128x64_nn");
  CHECK(RE2::PartialMatch("void a::step<1>(int)", whole_name_pattern({"step"})));
  CHECK_FALSE(RE2::PartialMatch("substep(int)", whole_name_pattern({"step"})));
}

TEST_CASE("a clean exit with missing data is a failure") {
  const Table table{{{"a__x.sum"}, {"a__y.sum"}},
                    {{.kernel = SharedText("k"), .values = Cells(Strings{"0", ""})}}};
  CHECK(check_values(table, {"a__x.sum", "a__x"}).succeeded());
  CHECK(check_values(table, {"a__x.sum", "a__y.sum", "a__z.sum"}).suspects ==
        Strings{"a__y.sum", "a__z.sum"});
  CHECK(check_values({}, {"a__x.sum"}).category == Category::no_kernels);
}

TEST_CASE("services that get in a profiler's way are noticed") {
  Runner runner;
  const ScratchFolder root(runner.scratch());
  for (const char* folder : {"proc/7", "proc/8", "proc/driver/nvidia-nvswitch/devices/0"})
    std::filesystem::create_directories(root.path(folder));
  root.write("proc/7/comm", "nv-hostengine\n");
  root.write("proc/8/comm", "nvidia-cuda-mps\n");
  Strings names;
  for (const MachineCheck& check : check_services(describe_machine(root.path() + "/")))
    names.push_back(check.name);
  CHECK(names == Strings{"MPS", "DCGM", "Fabric Manager"});
}

TEST_CASE("a GPU is known by the name that nvidia-smi prints") {
  for (const auto& [name, chip] : std::map<std::string, std::string>{
           {"NVIDIA GeForce RTX 2070 SUPER", "TU104"},
           {"NVIDIA RTX 5000 Ada Generation Embedded GPU", "AD103"},
           {"NVIDIA GeForce RTX 4090 Laptop GPU", "AD103"},
           {"NVIDIA GeForce RTX 3080 Ti Laptop GPU", "GA103"},
           {"NVIDIA RTX A2000 8GB Laptop GPU", "GA107"},
           {"NVIDIA RTX 4000 SFF Ada Generation", "AD104"},
           {"NVIDIA RTX 6000 Ada Generation", "AD102"},
           {"Quadro RTX 6000", "TU102"},
           {"DGX Spark", "GB20B"},
           {"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "GB202"},
           {"Tesla V100-SXM2-16GB", "GV100"},
           {"NVIDIA A100 80GB PCIe", "GA100"},
           {"rtx3080ti", "GA102"},
           {"NVIDIA GeForce RTX 4090 D", "AD102"}})
    CHECK(chip_named(name) == chip);
  CHECK_THROWS_AS(chip_named("NVIDIA GeForce RTX 3050"), UserError);
  CHECK(capability_of(chip_named("RTX 4090 Ti")) == 0);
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
