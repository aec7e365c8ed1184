"""On a real GPU, with nvcc. The culprits are those of a Hopper GPU with no chip-to-chip link."""
import os
import shutil
import signal
import subprocess
import sys
import unittest

from gpu_harness import built, needs_gpu, needs_module
from harness import FIXTURES, Case, excluded, group_sizes

CULPRITS = "smsp__inst_executed,dram__bytes,pcie__read_bytes,ctc__rx_bytes"
PROFILERS = ["cupti", "ncu"] if shutil.which("ncu") else ["cupti"]


@needs_gpu
class Gpu(Case):
    @classmethod
    def setUpClass(cls):
        cls.app = built("launches")

    def diagnose(self, *arguments):
        """The text goes to the log, as a record of what the GPU said."""
        report = self.json_of("diagnose", "--out", "r.json", *arguments)
        print("\n$ metric-bisect diagnose", *arguments, "\n" + self.run_tool("report", "r.json"), flush=True)
        return report

    def diagnose_and_collect(self, profiler, *program):
        report = self.diagnose("--profiler", profiler, "--metrics", CULPRITS, "--", *program)
        self.assertEqual(excluded(report), ["ctc__rx_bytes.sum"])
        launches = self.json_of("collect", "r.json", "--", *program, status=1)["launches"]
        for launch in launches:
            print(launch["kernel"][:50], launch["values"])
            self.assertEqual(sorted(launch["values"]), sorted(set(report["metrics"]) - set(excluded(report))))
            self.assertNotIn(None, launch["values"].values())
        return [launch["values"]["smsp__inst_executed.sum"] for launch in launches]

    def assert_verdict(self, verdict, *arguments):
        report = self.diagnose("--metrics", "dram__bytes", *arguments)
        self.assertEqual(report["verdict"], verdict)
        self.assertLess(report["probes"]["run"], 10)

    def test_doctor(self):
        self.assertEqual(self.json_of("doctor")["verdict"], "ok")

    def test_a_passive_check_is_one_short_line(self):
        self.assertRegex(self.run_tool("doctor", "--passive"), r"\A(?=.{,80}\n\Z)ok: .*; cannot tell")

    def test_a_bundle_gives_the_same_verdict_with_no_gpu(self):
        for profiler in PROFILERS:
            report = self.diagnose("--profiler", profiler, "--metrics", "dram__bytes.sum,ctc__rx_bytes.sum", "--", self.app)
            self.assertIn("availability_image", report["target"])
            self.run_tool("doctor", "--bundle", "b.tar.gz", "r.json")
            again = self.json_of("diagnose", "--like", "b.tar.gz")
            self.assertEqual((again["reproduced"], again["verdict"]), (True, "bad-metric"))

    def test_all_metrics_on_the_builtin_kernel(self):
        report = self.diagnose()
        self.assertEqual((report["plan"]["verified"], len(group_sizes(report))), ("collection", 2))
        self.assertEqual(excluded(self.json_of("diagnose", "--like", "r.json")), excluded(report))

    def test_pm_sampling(self):
        if os.environ.get("TEST_PM_SAMPLING"):
            self.assertEqual(self.diagnose("--mode", "pm-sampling", "--metrics", "regex:^dram__.*bytes")["verdict"], "ok")

    def test_a_cuda_program_has_the_same_instruction_counts_under_each_profiler(self):
        counts = [self.diagnose_and_collect(profiler, self.app) for profiler in PROFILERS]
        self.assertEqual((len(counts[0]), counts[0]), (3, counts[-1]))

    @needs_module("torch")
    def test_a_pytorch_script(self):
        for profiler in PROFILERS:
            self.assertGreater(min(self.diagnose_and_collect(profiler, sys.executable, FIXTURES / "programs/matmul.py")), 0)

    def test_every_way_to_launch_from_a_script_with_a_plan_from_a_chip(self):
        self.run_tool("group", "--chip", "GH100", "--metrics", CULPRITS, "--out", "r.json")
        table = self.json_of("collect", "r.json", "--", "sh", "-c", f"{self.app} every-way && {self.app}", status=1)
        self.assertEqual([launch["kernel"].split("(")[0] for launch in table["launches"]],
                         "scale shift scale extended cooperative threaded in_graph scale shift scale".split())
        self.assertIn("ctc__rx_bytes.sum", table["problems"][0])

    def test_kernel_filters(self):
        self.run_tool("group", "--metrics", "dram__bytes", "--out", "r.json")
        for profiler in PROFILERS:
            table = self.json_of("collect", "r.json", "--profiler", profiler, "--kernel", "^shift|extended",
                                 "--launch-count", 1, "--", self.app, "every-way")
            self.assertEqual([launch["kernel"][:5] for launch in table["launches"]], ["shift"])

    def test_a_crash_and_no_kernels(self):
        for profiler in PROFILERS:
            self.assert_verdict("application", "--profiler", profiler, "--", self.app, "crash")
            self.assert_verdict("no-kernels", "--profiler", profiler, "--", self.app, "no-kernels")

    def test_a_kernel_that_cannot_be_replayed(self):
        report = self.diagnose("--metrics", "regex:^lts__t_sectors_op", "--", self.app, "unreplayable")
        self.assertEqual(report["verdict"], "replay")
        self.assertIn("run_once", report["findings"][0]["kernel"])

    @unittest.skipUnless("ncu" in PROFILERS, "no ncu")
    def test_a_typed_command(self):
        report = self.diagnose("--", "ncu", "--set", "basic", "-c", "1", "-o", "mine", self.app)
        self.assertEqual((report["verdict"], (self.folder / "mine.ncu-rep").exists()), ("ok", True))
        table = self.json_of("collect", "r.json", "--launch-count", 1, "--native", "native", "--", self.app)
        print(len(table["columns"]), "columns from", table["runs"], self.errors)
        self.assertEqual(len(os.listdir(self.folder / "native")), len(table["runs"]))
        self.assertGreater(len(table["columns"]), 20)

    @unittest.skipUnless("ncu" in PROFILERS, "no ncu")
    def test_a_gpu_that_a_second_profiler_holds(self):
        with open(self.folder / "holder", "w") as log:
            holder = subprocess.Popen(["ncu", "--clock-control", "none", "--metrics", "dram__bytes.sum", self.app, "hold"],
                                      stdout=log, start_new_session=True)
        self.addCleanup(holder.wait)
        self.addCleanup(os.killpg, holder.pid, signal.SIGINT)
        self.wait_until(lambda: "holding" in self.read("holder"))
        for profiler in PROFILERS:
            self.assert_verdict("busy", "--profiler", profiler, "--", self.app)
