"""PAPI and LIKWID count each group that is exported for them.

Set COUNT_WITH_PAPI and COUNT_WITH_LIKWID to builds of fixtures/programs/count_groups.cu.
"""
import os
import re
import subprocess
import unittest

from gpu_harness import needs_gpu
from harness import INSTRUCTIONS, Case

HIT_RATE = "l1tex__t_sector_hit_rate.pct"
THREADS = "smsp__thread_inst_executed_per_inst_executed.ratio"
# The kernel has a warp for every 32 of its floats.
WARPS = (1 << 22) // 32


@needs_gpu
class Consumers(Case):
    def exported(self, tool):
        self.run_tool("check", "--metrics", INSTRUCTIONS, "--out", "device.json")
        names = self.run_tool("list", "--like", "device.json", "--metrics", "all").split()
        # These share their counters, so that one pass holds more of them than PAPI does.
        alike = [f"{unit}__cycles_{state}.{rollup}" for unit in ("sm", "lts", "l1tex", "dram", "gpc")
                 for state in ("active", "elapsed") for rollup in ("sum", "avg", "min", "max")]
        self.write("list", "\n".join([INSTRUCTIONS, HIT_RATE, THREADS, "smsp__warps_launched.sum", "pcie__read_bytes.sum",
                                      "sm__warps_active.avg.pct_of_peak_sustained_active", *alike, *names[::16]]))
        return self.run_tool("group", "--like", "device.json", "--metrics", "@list", "--format", tool, "--dir",
                             ".likwid/groups/nvidia_gpu_cc_ge_7").splitlines()

    def values_of(self, program, groups):
        """`groups` has the metrics of each of the program's arguments."""
        result = subprocess.run([program, *groups], env=dict(self.environment, HOME=str(self.folder)), text=True,
                                capture_output=True, timeout=120)
        counted = {words[1]: words[2:] for words in map(str.split, result.stdout.splitlines()) if words[:1] == ["counted"]}
        print(f"{program} counted {len(counted)} of {len(groups)} groups, with {sum(map(len, counted.values()))} events")
        others = [line[:20] + line[-150:] for line in result.stdout.splitlines() if not line.startswith("counted")]
        self.assertEqual({key: len(values) for key, values in counted.items()},
                         {key: len(names) for key, names in groups.items()}, f"{others}\n{result.stderr[-3000:]}")
        return {name: float(value) for key, names in groups.items() for name, value in zip(names, counted[key])}

    def assert_plausible(self, warps, hit_rate, threads):
        self.assertEqual((warps, round(threads)), (WARPS, 32))
        self.assertTrue(0 < hit_rate <= 100, hit_rate)

    @unittest.skipUnless(os.environ.get("COUNT_WITH_PAPI"), "set COUNT_WITH_PAPI")
    def test_papi(self):
        lines = self.exported("papi")
        self.assertGreaterEqual(len(lines), 20)
        values = self.values_of(os.environ["COUNT_WITH_PAPI"], {line: line.split(",") for line in lines})
        names = ("smsp__warps_launched.sum", HIT_RATE, THREADS)
        self.assert_plausible(*(values["cuda:::{}:stat={}:device=0".format(*name.split("."))] for name in names))

    @unittest.skipUnless(os.environ.get("COUNT_WITH_LIKWID"), "set COUNT_WITH_LIKWID")
    def test_likwid(self):
        groups = {name: re.findall(r"(?m)^(\S+) GPU\d+$", self.read(f".likwid/groups/nvidia_gpu_cc_ge_7/{name}.txt"))
                  for name in re.findall(r"-W (\w+)", "\n".join(self.exported("likwid")))}
        values = self.values_of(os.environ["COUNT_WITH_LIKWID"], groups)
        self.assert_plausible(values["smsp__warps_launched.sum"], values[HIT_RATE], values[THREADS])
