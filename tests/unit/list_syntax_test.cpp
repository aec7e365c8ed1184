#include "model/list_syntax.h"

#include <doctest/doctest.h>

namespace metric_bisect {
namespace {

FoundNames names_of_file(const std::string& text) { return read_any_list(text, false); }

TEST_CASE("in a file that is no plain list, a metric is a word with a metric's form") {
  for (const char* text : {
           "a__x.sum\\\n,b__y.avg",
           "M=a__x.sum,b__y.avg\nncu --kernel-name regex:my_kernel --metrics \"$M\" ./app",
           "ncu --metrics a__x.sum,b__y.avg -k regex:my__kernel -o out__1 ./my__app >run__2.log",
           "KERNEL='regex:my__kernel'\nncu -k my__kernel --metrics=a__x.sum,b__y.avg",
           "      wrapped (This ratio\na__x.sum  Ratio  a/b  as c__z.sum\nb__y.avg  Counter  # of c__z.sum",
           "a__x.sum Counter byte\nb__y.avg Counter byte",
           "a__x.sum,bytes_read\nb__y.avg,cycles",
           "1. a__x.sum\n2. b__y.avg.",
           "| Metric | Description |\n|---|---|\n| Bytes | `a__x.sum` |\n| Cycles | `b__y.avg` |",
           "#define M \"a__x.sum\" /* c__z.sum,\n d__z.sum */ \"b__y.avg\" // e__z.sum",
           "if __name__ == '__main__':\n  r = m['a__x.sum']/m['b__y.avg'] + my_array.sum()",
           "label,metric\nDRAM,a__x.sum\n# of bytes,b__y.avg",
           "1;PCIe // bytes;a__x.sum\n2\tPCIe # bytes\tb__y.avg",
           "| # of bytes | `a__x.sum` |\n| x | `b__y.avg` |",
           "{'PCIe # bytes': 'a__x.sum', \"a // b\": \"b__y.avg\"} # don't, c__z.sum",
           R"(M="a__x.sum\nb__y.avg\t")",
           "\"\"\"We need a__x.sum.\"\"\"\nif n.startswith('dram__'): m = 'b__y.avg' + ','",
           R"(| _a__x.sum_ | b\_\_y.avg |)",
           "M=(\"a__x.sum\"\n \"b__y.avg\")",
           "rate = a__x.sum/b__y.avg",
           "PAPI_EVENTS=cuda:::a__x:stat=sum:device=0,nvml:::my_power,cuda:::b__y.avg",
       }) {
    CAPTURE(text);
    CHECK(names_of_file(text).without_lines() == Strings{"a__x.sum", "b__y.avg"});
  }
}

TEST_CASE("a misspelt name is kept, so that it is checked") {
  for (const char* text : {"a__x\nmy_byte.sum", "a__x,my_byte.sum", "M = ['a__x', 'my_byte.sum']"})
    CHECK(names_of_file(text).without_lines() == Strings{"a__x", "my_byte.sum"});
  CHECK(names_of_file("['a__x-y.sum', 'b___y.avg']").without_lines() == Strings{"a__x-y.sum", "b___y.avg"});
  CHECK(names_of_file("E = 'cuda:::a__x:stats=avg'").without_lines() == Strings{"a__x.stats=avg"});
  CHECK(names_of_file("['a__x', 'B__Y.avg']").without_lines() == Strings{"a__x", "B__Y.avg"});
}

TEST_CASE("in a file that is named as CSV, a sign hides no later cell") {
  CHECK(read_any_list("a__x.sum\n# of bytes, b__y.avg\n#c__z.sum,d__z.sum", true).without_lines() ==
        Strings{"a__x.sum", "b__y.avg"});
}

TEST_CASE("a name that is built from parts is noticed, and gives no metric") {
  for (const char* text :
       {"f'pcie__{op}_bytes.sum'", "M=$M,pcie__${op}_bytes.sum", "M=pcie__$op",
        "dram__bytes_{read,write}.sum", "lts__t_sectors.{sum,avg}", "'pcie__%s_bytes.sum' % op",
        "'sm__cycles.%s' % s", "f'{unit}__cycles.avg'", "'%s__cycles.avg' % unit", "unit + '__cycles.avg'",
        "['sm__warps.avg.'\n  'pct']", "['sm__warps.avg' '.pct']", "['l1tex__data_' // why\n 'bank']",
        "'dram__bytes_' + op", "['dram__bytes' + suffix]", "M=pcie__\"$op\"", "M=sm__warps.avg.\\\npct"}) {
    CAPTURE(text);
    const FoundNames found = names_of_file(text);
    CHECK(found.pieces.size() == 1);
    CHECK(found.names.empty());
  }
}

TEST_CASE("a list whose names are joined or given a suffix is noticed") {
  for (const char* text : {"M = ['sm__x.sum'\n  'b__y.avg']", "[b + '.per_second' for b in ['a__x.sum']]",
                           "[f'{b}.avg.per_second' for b in ['a__x']]",
                           "P = 'a__x'\nM = [P + '_op_read.sum']", "P = a__x\nM = $(P)_op_read.sum"}) {
    CAPTURE(text);
    CHECK(names_of_file(text).pieces.size() == 1);
  }
}

TEST_CASE("a word that may be a metric is not passed over in silence") {
  for (const char* text : {"PCIe # bytes b__y.avg", "P = 'sm__inst_'", "f'{base}.sum'", "f'run__{i}'",
                           "x = 'gld_efficiency'", "  suffix: .avg.per_second"}) {
    CAPTURE(text);
    const FoundNames found = names_of_file(std::string("M = ['a__x.sum']\n# 'c__z.sum',\n") + text);
    CHECK(found.without_lines() == Strings{"a__x.sum"});
    CHECK(found.pieces.empty());
    REQUIRE(found.doubtful.size() == 1);
    CHECK(found.doubtful[0].line == 3);
  }
}

TEST_CASE("only a metric of CUPTI's makes nvprof's names variables") {
  for (const char* other : {"filter(name__in=M)", "void my__kernel();"})
    CHECK(names_of_file(std::string("M=['gld_efficiency','ipc']\n") + other).without_lines() ==
          Strings{"gld_efficiency", "ipc"});
}

TEST_CASE("a pattern counts only in a list of metrics") {
  CHECK(names_of_file("ncu -k regex:a__k --metrics regex:a__x{1,2},b__y ./app").without_lines() ==
        Strings{"regex:a__x{1,2}", "b__y"});
}

TEST_CASE("each name has its line, and the other words are mentioned") {
  for (const char* end : {"\n", "\r\n", "\r"}) {
    for (const char* text : {"# mine\n\na__x\n# c__z\nb__y\n", "M = [\n\n'a__x',\n# 'c__z',\n'b__y']\n"}) {
      const FoundNames found = names_of_file(replace_all(text, "\n", end));
      REQUIRE(found.names.size() == 2);
      CHECK(found.names[0].line == 3);
      CHECK(found.names[1].line == 5);
    }
  }
  CHECK(names_of_file("M = [a__x, other]").ignored == Strings{"M", "other"});
}

TEST_CASE("a CSV file gives its first column, and a list with commas all its names") {
  for (const char* text : {"# field, type\nA, gauge, How busy it is.\nB, counter, Bytes.",
                           "A;gauge\r\nB;gauge", "Fields to watch\nfield,type\n\"A\",x\n\n\"B\",y"}) {
    CAPTURE(text);
    CHECK(read_first_column(text, false).value_or(FoundNames{}).without_lines() == Strings{"A", "B"});
  }
  CHECK(read_first_column("A,x\nB,y", true).value_or(FoundNames{}).without_lines() == Strings{"A", "B"});
  CHECK_FALSE(read_first_column("A,B\nC,D", false));
  CHECK_FALSE(read_first_column("A,B,C", true));
}

}  // namespace
}  // namespace metric_bisect
