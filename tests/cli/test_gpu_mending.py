"""Failing commands on a real GPU. Each prints what the user would read, and how long it took."""
import ctypes
import glob
import json
import os
import shlex
import shutil
import sys
import time
import unittest

from gpu_harness import built, needs_gpu, needs_module, needs_ncu
from harness import FIXTURES, TEN, Case, kernel_names, rows_of

NCU = ["ncu", "--clock-control", "none", "--metrics", TEN]
# ncu's own package has an nsys too.
NCU_FOLDER = os.path.dirname(os.path.realpath(shutil.which("ncu") or "/usr/bin/ncu"))
NSYS = shutil.which("nsys") or "".join(
    (glob.glob(NCU_FOLDER + "/host/target-linux-x64/nsys")
     or glob.glob("/opt/nvidia/nsight-compute/*/host/target-linux-x64/nsys"))[:1])


@needs_gpu
class OnGpu(Case):
    def mend(self, *command, options=(), status=0, **more):
        """Returns the first finding and the kernels that the table has metrics for."""
        (self.folder / "zoo").symlink_to(built("zoo"))
        start = time.monotonic()
        text = self.run_tool("diagnose", *options, "--out", "r.json", "--collect", "data.csv", "--", *command,
                             status=None, **more)
        print(f"\n$ {shlex.join(command)}\n{text}{self.errors}[{time.monotonic() - start:.0f} s]".replace(TEN, "TEN"))
        self.assertEqual(self.status, status)
        self.report = json.loads(self.read("r.json"))
        self.assertTrue(self.report["remedies"][0]["verified"])
        self.command = shlex.join(self.report["remedies"][0]["command"])
        table = self.read("data.csv") if (self.folder / "data.csv").exists() else ""
        measured = [row for row in rows_of(table) if any(row[name] for name in row if "__" in name and ":" not in name)]
        return (self.report["findings"] + [{}])[0], kernel_names(measured)


@needs_ncu
class Kernels(OnGpu):
    def test_host(self):
        finding, kernels = self.mend(*NCU, "./zoo", "host")
        self.assertEqual((finding["breakage"], finding["kernels"]), ("not-replayable", ["ask_host"]))
        self.assertEqual(kernels, ["before", "ask_host", "after"])

    def test_host_with_a_conflict_and_a_hidden_metric(self):
        wanted = ["dram__bytes_read.sum", "pcie__read_bytes.sum", *TEN.split(",")[:6]]
        _, kernels = self.mend("./zoo", "host", options=["--metrics", ",".join(wanted) + ",nvlrx__bytes.sum"], status=1)
        self.assertEqual(kernels, ["before", "ask_host", "after"])
        self.assertTrue(all(row[name] for row in rows_of(self.read("data.csv")) for name in wanted))

    def test_counts_in_two_processes(self):
        _, kernels = self.mend(*NCU[:-1], TEN + ",nvlrx__bytes.sum", "-s", "1", "-c", "1", "sh", "-c", "./zoo plain; ./zoo plain",
                               status=1)
        remedy = self.report["remedies"][0]
        self.assertEqual((remedy["command"][0], remedy.get("losses"), remedy.get("unchecked")), ("ncu", None, None), kernels)

    def test_pair(self):
        finding, kernels = self.mend(*NCU, "./zoo", "pair", status=1)
        self.assertEqual((finding["breakage"], finding["kernels"], kernels), ("must-overlap", ["exchange"], ["before", "after"]))

    def test_watchdog(self):
        finding, kernels = self.mend(*NCU, "./zoo", "watchdog")
        self.assertEqual((finding["breakage"], len(kernels)), ("deadline", 402))

    def test_loop_graph(self):
        finding, kernels = self.mend(*NCU, "./zoo", "loop-graph", status=1)
        self.assertEqual((sorted(finding["kernels"]), len(kernels)), (["count_down", "in_graph"], 3))


@needs_ncu
class Options(OnGpu):
    def blames(self, option, others, mode, kernels, status=0):
        finding, profiled = self.mend(*NCU, *others.split(), *option.split(), "./zoo", mode, status=status)
        self.assertEqual((finding["options"], sorted(set(profiled))), ([option], kernels))

    def test_varies(self):
        self.blames("--replay-mode application", "", "varies", ["after", "before", "extra"])

    def test_kernel_name(self):
        self.blames("-k bfore", "", "plain", ["before"], status=1)

    def test_launch_skip(self):
        self.blames("-s 100", "-c 1", "plain", ["after"], status=1)

    def test_profile_from_start(self):
        self.blames("--profile-from-start off", "", "plain", ["after", "before"], status=1)

    def test_range_replay(self):
        self.blames("--replay-mode range", "", "plain", ["after", "before"])

    def test_nvtx(self):
        self.blames("--nvtx-include train_step", "--nvtx", "nvtx", ["step"])

    def test_child(self):
        self.blames("--target-processes application-only", "", "child", ["after", "before"])

    def test_bad_metric_behind_env(self):
        finding, kernels = self.mend("env", "A=1", *NCU[:-1], TEN + ",nvlrx__bytes.sum", "./zoo", "plain", status=1)
        self.assertEqual((finding["metrics"], kernels), (["nvlrx__bytes.sum"], ["before", "after"]))

    def test_endless_program(self):
        finding, kernels = self.mend(*NCU[:-1], TEN + ",sm__nonsense.sum", "--kill", "yes", "-c", "2",
                                     "./zoo", "many", "2000000000", status=1)
        self.assertEqual((finding["metrics"], kernels), (["sm__nonsense.sum"], ["before", "step"]))


@needs_ncu
@needs_module("triton")
class Triton(OnGpu):
    def test_a_misspelt_kernel_takes_three_runs_and_leaves_the_report(self):
        _, kernels = self.mend("ncu", "--clock-control", "none", "-k", "matmul", "-c", "1", "-o", "prof",
                               sys.executable, str(FIXTURES / "programs/autotune.py"), status=1)
        runs = sum(probe.get("program_runs", 0) for probe in self.report["probes"]["log"])
        self.assertEqual((runs, kernels, (self.folder / "prof.ncu-rep").exists()), (3, ["matmul_kernel"], True))


class Others(OnGpu):
    def test_graph(self):
        _, kernels = self.mend("./zoo", "graph", options=["--metrics", TEN])
        self.assertEqual((self.report["verdict"], kernels), ("ok", ["in_graph", "after"] * 2))

    def test_input(self):
        self.write("needy", '#!/bin/sh\nread -r mode && exec ./zoo "$mode"\n', executable=True)
        _, kernels = self.mend("./needy", options=["--metrics", TEN], stdin="plain\n")
        self.assertEqual((self.report["verdict"], kernels), ("ok", ["before", "after"]))

    @unittest.skipUnless(NSYS, "no nsys")
    def test_nsys(self):
        try:
            ctypes.CDLL("libdw.so.1")
        except OSError:
            self.skipTest("nsys's importer needs libdw")
        finding, _ = self.mend(NSYS, "profile", "-c", "nvtx", "-p", "train_step", "./zoo", "nvtx")
        self.assertEqual(finding["options"], ["-c nvtx"])
        self.assertIn("NSYS_NVTX_PROFILER_REGISTER_ONLY=0", self.command)
        self.assertRegex(self.shell(f"{NSYS} stats -r cuda_gpu_kern_sum:base -f csv report1.nsys-rep"), r",step\n")
