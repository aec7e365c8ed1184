#include <doctest/doctest.h>

#include <random>

#include "tables/csv.h"
#include "tables/merge.h"
#include "tables/profiler_csv.h"
#include "tables/quantity.h"

namespace metric_bisect {
namespace {

std::string base(const char* value, const char* unit, char decimal_mark = '.') {
  const Quantity quantity = to_base_units(value, unit, decimal_mark);
  return quantity.value + " " + quantity.unit;
}

RunTable run(const char* name, const std::string& text) {
  return {name, read_profiler_csv(text, name).value_or(CsvReading{}).table};
}

Merged merge_exports(std::vector<RunTable> runs) { return merge(std::move(runs), Origin::exports); }

TEST_CASE("values come out in base units, with every digit") {
  CHECK(base("4,197,376", "byte") == "4197376 byte");
  CHECK(base("4.20", "Mbyte") == "4200000 byte");
  CHECK(base("1.234,5", "Kbyte", ',') == "1234500 byte");
  CHECK(base("5.12", "usecond") == "5120 ns");
  CHECK(base("5.12", "us") == "5120 ns");
  CHECK(base("1.98", "cycle/nsecond") == "1980000000 cycle/second");
  CHECK(base("2.5", "Gbyte/s") == "2500000000 byte/second");
  CHECK(base("1.5GB/s", "") == "1610612736 byte/second");
  CHECK(base("99.5%", "") == "99.5 %");
  CHECK(base("4.19738E+06", "") == "4197380 ");
  CHECK(base("0.05", "") == "0.05 ");
  CHECK(base("18,446,744,073,709,551,615", "") == "18446744073709551615 ");
  CHECK(base("n/a", "Mbyte") == " byte");
  CHECK(base("Low (1)", "") == "Low (1) ");
}

TEST_CASE("a cell never becomes a formula, and a number stays a number") {
  CHECK(format_record({"=cmd()", "@a", "-1.5", "-a", "a,\"b\""}) == "'=cmd(),'@a,-1.5,'-a,\"a,\"\"b\"\"\"\n");
}

TEST_CASE("launches match by occurrence, and nothing is dropped") {
  const std::string head = "ID,Kernel Name,Grid Size,Block Size,Device,";
  const Merged merged =
      merge_exports({run("a", head + "x,both\n0,k,1,32,0,10,7\n1,j,1,32,0,11,7\n2,k,3,32,0,12,7\n"),
                     run("b", head + "y,both\n0,j,1,32,0,21,7\n1,k,1,32,0,20,8\n2,k,2,32,0,23,7\n")});
  REQUIRE(merged.table.rows.size() == 4);
  CHECK(merged.table.rows[0].values.strings() == Strings{"10", "7", "20", "8"});
  CHECK(merged.table.rows[1].values.strings() == Strings{"11", "7", "21"});
  CHECK(merged.missing_from == std::vector<Strings>{{}, {}, {"b"}, {"a"}});
  CHECK(merged.clashes.size() == 1);
  CHECK(merged.table.columns[3].name == "both [b]");
}

TEST_CASE("a spreadsheet's decimal commas are read from the whole file") {
  const Table table = run("a", "ID;Kernel Name;x;y\n;;Kbyte;\n0;k;1,250;3.072\n1;k;4,5;1.234.567\n").table;
  CHECK(table.rows.at(0).values.strings() == Strings{"1250", "3072"});
  CHECK(table.rows.at(1).values.strings() == Strings{"4500", "1234567"});
}

TEST_CASE("a spreadsheet's 0.0 and no-break spaces do not part launches") {
  const std::string head = "ID,Kernel Name,Device,x\n";
  CHECK(merge_exports({run("a", head + "0,void k,0,1\n"), run("b", head + "0.0,void\u00a0k,0.0,1.0\n")})
            .table.rows.size() == 1);
}

TEST_CASE("the program's own output among the rows is passed over, and a cut row is reported") {
  const auto reading = read_profiler_csv(
      "he said \"hi\n\"ID\",\"Kernel Name\",\"x\"\n\"0\",\"k\",\"1\"\nloss, 3, \"\n\"1\",\"k\",\"2", "a");
  CHECK(reading.value_or(CsvReading{}).table.rows.size() == 1);
  CHECK(reading.value_or(CsvReading{}).problems == Strings{"a:5: this row is cut short, and was not read"});
}

TEST_CASE("the fast way to convert a value agrees with the general one") {
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    std::string value;
    for (auto length = 1 + random() % 9; length > 0; --length) value += "0012345,."[random() % 9];
    const char* unit = i % 2 == 0 ? "byte" : "us";
    const char mark = i % 3 == 0 ? ',' : '.';
    std::string converted;
    UnitConverter(unit, mark).convert(value, converted, nullptr);
    CAPTURE(value);
    CHECK(converted == to_base_units(value, unit, mark).value);
  }
}

TEST_CASE("a table is the same in whatever pieces its text comes") {
  const std::string text = "ID,Kernel Name,x\r\n0,\"k<a, \"\"b\"\">\",\"1,000\"\r\n1,j,2";
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    ProfilerCsvReader reader({});
    reader.feed(text.substr(0, cut));
    reader.feed(text.substr(cut));
    const Table table = reader.finish().value_or(CsvReading{}).table;
    REQUIRE(table.rows.size() == 2);
    CHECK(table.rows[0].kernel.get() == "k<a, \"b\">");
    CHECK(table.rows[0].values[0] == "1000");
  }
}

TEST_CASE("launches that may differ are not joined") {
  const auto marks_of = [](const std::string& first, const std::string& second) {
    const std::string head = "ID,Process ID,Kernel Name,";
    std::string marks;
    for (const Row& row :
         merge({run("a", head + "x\n" + first), run("b", head + "y\n" + second)}, Origin::collection)
             .table.rows)
      marks += row.flags.has(RowFlag::runs_differ) && row.values[1].empty() ? '?' : '.';
    return marks;
  };
  CHECK(marks_of("0,1,k,1\n1,1,k,1\n2,1,j,1\n", "0,2,k,1\n1,2,k,1\n2,2,j,1\n") == "...");
  CHECK(marks_of("0,1,k,1\n1,1,k,1\n2,1,j,1\n", "0,2,k,1\n2,2,j,1\n") == "?..");
  CHECK(marks_of("0,1,k,1\n1,1,k,1\n2,1,j,1\n", "0,2,k,1\n1,2,j,1\n2,2,k,1\n") == "??.");
  CHECK(marks_of("0,11,k,1\n1,12,k,9\n", "0,22,k,9\n1,21,k,1\n") == "??");
}

TEST_CASE("CUPTI's units are spelt as ncu's") {
  CHECK(as_ncu_unit("nanosecond") == "ns");
  CHECK(as_ncu_unit("percent") == "%");
  CHECK(as_ncu_unit("instruction/gpc_cycle") == "inst/cycle");
}

TEST_CASE("nvprof's summary gives a row for each kernel") {
  const Table table =
      run("a", R"csv("Device","Kernel","Invocations","Metric Name","Metric Description","Min","Max","Avg"
"P100 (0)","k",2,"ipc","Executed IPC",0.5,1.5,1.0
"P100 (0)","k",2,"gld_throughput","Load Throughput",1KB/s,3KB/s,2KB/s
)csv")
          .table;
  REQUIRE(table.rows.size() == 1);
  CHECK(table.rows[0].values.strings() == Strings{"1", "0.5", "1.5", "2", "2048", "1024", "3072"});
}

}  // namespace
}  // namespace metric_bisect
