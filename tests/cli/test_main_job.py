"""The whole way from a conflict, through the command that is printed, to a table with every value."""
import os

from gpu_harness import built, needs_gpu, needs_ncu
from harness import BUILD, H200_IMAGE, Case, kernel_names, needs_core, rows_of, validated

PAIR = ["dram__bytes_read.sum", "pcie__read_bytes.sum"]


class MainJob(Case):
    def assert_whole(self, name, metrics, kernels):
        rows = rows_of(self.read(name))
        self.assertEqual(kernel_names(rows), kernels, name)
        self.assertEqual([row for row in rows if not all(row.get(metric) for metric in metrics)], [], name)

    def go_the_whole_way(self, options, metrics, program, kernels, verdict="metric-conflict"):
        listed = ["--metrics", ",".join(metrics)]
        self.run_tool("diagnose", *options, *listed, "--out", "r.json", "--collect", "diagnosed.csv", "--", *program)
        report = validated(self.read("r.json"))
        self.assertEqual(report["verdict"], verdict)
        self.run_tool("collect", *options, *listed, "--out", "listed.csv", "--", *program)
        self.run_tool("collect", "r.json", *options, "--out", "reported.csv", "--", *program)
        for name in ("diagnosed.csv", "listed.csv", "reported.csv"):
            self.assert_whole(name, metrics, kernels)
        if verdict == "ok":
            return

        self.assertTrue(report["remedies"][0]["verified"])
        self.environment["PATH"] = f"{BUILD}{os.pathsep}{self.environment['PATH']}"
        lines = [line.strip() for line in self.run_tool("report", "r.json").splitlines()]
        printed = [line for line in lines if line.startswith(("metric-bisect collect", "ncu ", "nvprof "))]
        self.assertTrue(printed)
        own = [line for line in printed if line.startswith("metric-bisect")]
        for line in own:
            self.shell(line)
            self.assert_whole("data.csv", metrics, kernels)
            (self.folder / "data.csv").unlink()
        outputs = [self.shell(line + " 2>&1") for line in printed if line not in own]
        self.assertEqual([metric for metric in metrics if outputs and metric not in "".join(outputs)], [])


@needs_core
class OnStandIns(MainJob):
    def setUp(self):
        super().setUp()
        self.cupti = self.use_faulty_gpu(chips="GH100", image=str(H200_IMAGE))
        self.program = [BUILD / "gpu-program", "a", "b"]

    def test_the_collector(self):
        self.go_the_whole_way(self.cupti, PAIR, self.program, ["a", "b"])

    def test_ncu_where_one_group_also_conflicts_with_the_instruction_count(self):
        pair = ["dram__bytes.sum", "lts__bytes.sum"]
        self.use_stand_ins(fail_together=[pair, [pair[1], "smsp__inst_executed.sum"]], counters=["smsp__inst_executed"])
        self.go_the_whole_way([*self.cupti, "--profiler", "ncu"], pair, self.program, ["a", "b"])

    def test_nvprof(self):
        pair = ["dram_read_bytes", "ipc"]
        self.use_stand_ins(fail_together=[pair], kernels=["a(int)", "b(int)"])
        self.go_the_whole_way(["--profiler", "nvprof"], pair, ["true"], ["a", "b"])


@needs_gpu
class OnGpu(MainJob):
    def test_the_collector(self):
        self.go_the_whole_way([], PAIR, [built("zoo"), "plain"], ["before", "after"])

    @needs_ncu
    def test_ncu_takes_the_pair_in_one_run(self):
        self.go_the_whole_way(["--profiler", "ncu"], PAIR, [built("zoo"), "plain"], ["before", "after"], verdict="ok")
