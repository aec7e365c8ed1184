#include <doctest/doctest.h>

#include "base/error.h"
#include "model/catalog.h"
#include "model/chips.h"
#include "model/kernel_name.h"
#include "model/metric_list.h"
#include "model/metric_name.h"
#include "model/metric_set.h"
#include "model/name_suggestion.h"
#include "profilers/backend.h"
#include "report/wording.h"

namespace metric_bisect {
namespace {

TEST_CASE("a short name keeps the first template argument that says something") {
  CHECK(short_name("scale(float*, int)") == "scale");
  CHECK(short_name("void at::native::(anonymous namespace)::norm<float, float, false>(int, float const*)") ==
        "norm<float>");
  CHECK(short_name("void fill<128u, unsigned int>(unsigned int*)") == "fill<unsigned int>");
  CHECK(short_name("void tile<64, true>()") == "tile<64>");
  CHECK(short_name("std::enable_if<!(false), void>::type internal::gemv<int, 2>(Params<int>)") ==
        "gemv<int>");
  CHECK(short_name("void at::each<4, at::Gelu(at::Iterator&, at::Kind)::{lambda()#2}::operator()() "
                   "const::{lambda(float)#1}, "
                   "std::array<char*, 2ul> >(int)") == "each<Gelu>");
  CHECK(short_name("void each<4, at::Binary<at::Add<float>, 2> >(int)") == "each<Binary<Add>>");
  CHECK(short_name("[graph] first(int)") == "[graph] first(int)");
}

TEST_CASE("a name is not cut at a dotted prefix") {
  CHECK(unit_of("PCI.TriageCompute.pcie__read_bytes.sum") == "pcie");
  CHECK(base_of("PCI.TriageCompute.pcie__read_bytes.sum.per_second") == "PCI.TriageCompute.pcie__read_bytes");
}

TEST_CASE("a catalogue adds suffixes, mends case and suggests names") {
  const Catalog catalog({{"dram__bytes", MetricKind::counter},
                         {"l1tex__hit_rate", MetricKind::ratio},
                         {"sm__throughput", MetricKind::throughput}});
  CHECK(catalog.resolve("DRAM__BYTES") == "dram__bytes.sum");
  CHECK(catalog.resolve("l1tex__hit_rate") == "l1tex__hit_rate.ratio");
  CHECK(catalog.resolve("sm__throughput") == "sm__throughput.avg.pct_of_peak_sustained_elapsed");
  CHECK(likely_same_metric(catalog, "dram_byte.max") == "dram__bytes.max");
}

TEST_CASE("a list gives the same names however it was saved") {
  for (const char* text :
       {"a__x\nb__y\n", "a__x, b__y", "\"a__x\";\"b__y\"\r\n\r\n", "My metrics\n\na__x\t b__y",
        "metric\na__x\nb__y", "# mine\na__x # first\nb__y", "a__x\u200b,\u00a0b__y",
        "--metrics \"a__x,\\\nb__y\"", "sep=;\na__x;;\n;;\nb__y;;",
        "Metric Name  Metric Type\n--- ---\na__x Counter the a\n   and more\nb__y Ratio the b"}) {
    CAPTURE(text);
    CHECK(parse_list_file(text) == Strings{"a__x", "b__y"});
  }
}

TEST_CASE("a title is told from opaque names") {
  CHECK(parse_list_file("Fields to watch, March\n1002\n1004\n") == Strings{"1002", "1004"});
  CHECK(parse_list_file("m1 m2\nm3\n") == Strings{"m1", "m2", "m3"});
}

TEST_CASE("nvprof's table gives each name and none of its words") {
  CHECK(parse_list_file("Available Metrics:\n  Name   Description\nDevice 0 (Tesla P100):\n  ipc:  "
                        "Instructions per cycle\n\n"
                        "  gld_efficiency:  Ratio of a\n   to b\n") == Strings{"ipc", "gld_efficiency"});
}

TEST_CASE("a list that is not text, or past a limit, is refused") {
  CHECK_THROWS_AS(parse_list_file("\x7f"
                                  "ELF\x02\x01"),
                  UserError);
  CHECK_THROWS_AS(parse_list_file(std::string(2000, 'a')), UserError);
}

TEST_CASE("chips go by chip and product names") {
  for (const char* name : {"gh100", "H100", "NVIDIA H100 80GB HBM3", "h200"})
    CHECK(chip_named(name) == "GH100");
  CHECK(chip_named("RTX 3080 Ti") == "GA102");
  CHECK(chip_named("Tesla P100-PCIE-16GB") == "GP100");
  CHECK(nearest_chip("GH10O", {"GA100", "GH100"}) == "GH100");
}

TEST_CASE("profilers support the documented GPUs") {
  CHECK(backend_of(ProfilerKind::nvprof).supports(parse_version("9.1"), 60));
  CHECK(!backend_of(ProfilerKind::nvprof).supports(parse_version("12.9"), 75));
  CHECK(backend_of(ProfilerKind::cupti).supports(parse_version("12.9"), 70));
  CHECK(!backend_of(ProfilerKind::cupti).supports(parse_version("13.0"), 70));
  CHECK(backend_of(ProfilerKind::ncu).supports(parse_version("2025.2.1"), 70));
  CHECK(!backend_of(ProfilerKind::ncu).supports(parse_version("2025.3.1"), 70));
  CHECK(!backend_of(ProfilerKind::ncu).supports(parse_version("2019.5"), 60));
}

TEST_CASE("a time reads the same after a report has stored it") {
  for (const double seconds : {0.1496, 0.1504, 0.2496, 0.2504, 9.9996}) {
    const auto text_of = [](double time) {
      const Report report{.target = {.program = {"app"}},
                          .probes = {{.control = say("a control"), .seconds = time}},
                          .seconds = time};
      return footer(report) + control_rows(report).at(0).back();
    };
    CHECK(text_of(seconds) == text_of(to_milliseconds_precision(seconds)));
  }
}

TEST_CASE("sets survive being written as ranges") {
  CHECK(MetricRanges({0, 1, 2, 5, 7, 8}).text() == "0-2,5,7-8");
  CHECK(MetricRanges::parse("0-2,5,7-8", 9).value_or(MetricRanges{}).expand() == MetricSet{0, 1, 2, 5, 7, 8});
  for (const char* bad : {"0-9", "3-1", "2,1", "x", "-1"}) CHECK(!MetricRanges::parse(bad, 9));
}

}  // namespace
}  // namespace metric_bisect
