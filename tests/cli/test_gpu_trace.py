"""Kernel times and the overview, on a real Hopper GPU."""
import collections
import json
import sys

from gpu_harness import built, needs_gpu, needs_module, needs_ncu
from harness import FIXTURES, INSTRUCTIONS, Case, kernel_names, rows_of

MODEL = (sys.executable, FIXTURES / "programs/model.py")


@needs_gpu
class Traced(Case):
    def collect(self, *arguments, **options):
        rows = rows_of(self.run_tool("collect", "--timeout", 120, *arguments, **options))
        print(f"\n$ collect {' '.join(map(str, arguments))}\n{self.errors}", flush=True)
        return rows

    def kernels(self, *arguments, **options):
        rows = [row for row in self.collect(*arguments, **options) if row["kind"] == "kernel"]
        self.assertGreater(min(int(row["duration"]) for row in rows), 0)
        return rows


class Zoo(Traced):
    def test_every_kind_of_launch_gets_a_row(self):
        for mode, count in {"graph": 4, "loop-graph": 8, "pair": 4, "host": 3, "reset": 2}.items():
            with self.subTest(mode):
                rows = self.kernels("--", built("zoo"), mode)
                self.assertEqual(len(rows), count, kernel_names(rows))

    def test_the_selection_reaches_into_ranges_and_loops(self):
        self.assertEqual(kernel_names(self.kernels("--nvtx-include", "train_step/", "--", built("zoo"), "nvtx")), ["step"])
        self.assertEqual(kernel_names(self.kernels("--kernel", "in_graph", "--launch-skip", 1, "--", built("zoo"), "loop-graph")),
                         ["in_graph"] * 2)
        self.assertEqual(len(self.kernels("--launch-count", 5, "--kill", "--", built("zoo"), "many", 2_000_000_000)), 5)

    def test_a_kernel_starts_soon_after_its_call_in_a_timeline(self):
        for mode in ("nvtx", "graph", "pair"):
            with self.subTest(mode):
                self.collect("--timeline", "t.json", "--", built("zoo"), mode)
                events = [event for event in json.loads(self.read("t.json"))["traceEvents"] if event["ph"] == "X"]
                calls = {event["args"]["correlation"]: event for event in events if event["cat"] == "cuda_driver"}
                delays = [event["ts"] - calls[event["args"]["correlation"]]["ts"] for event in events if event["cat"] == "kernel"]
                self.assertTrue(delays and 0 < min(delays) and max(delays) < 1e6, delays)

    def test_the_overview_joins_each_sample_to_its_launch(self):
        for mode in ("nvtx", "graph"):
            with self.subTest(mode):
                rows = self.kernels("--metrics", "overview", "--table", "launches", "--", built("zoo"), mode)
                self.assertEqual([row for row in rows if not row["dram__bytes.sum"] or row["missing_from"]], [])

    def test_copies_and_memsets(self):
        rows = self.collect("--", built("zoo"), "pair")
        self.assertEqual([row["bytes"] for row in rows if row["kind"] == "copy"], ["4"])
        self.assertIn("memset", [row["kind"] for row in rows])

    def test_kernels_that_break_under_the_counters_get_their_times(self):
        self.assertEqual(len(self.kernels("--metrics", INSTRUCTIONS, "--", built("zoo"), "pair", status=1)), 4)

    @needs_ncu
    def test_occupancy_is_ncus(self):
        metric = "sm__maximum_warps_per_active_cycle_pct"
        theirs = self.collect("--profiler", "ncu", "--metrics", metric, "--", built("zoo"), "nvtx")
        self.assertEqual([float(row["theoretical_occupancy"]) for row in self.kernels("--", built("zoo"), "nvtx")],
                         [float(row[metric]) for row in theirs])


@needs_module("timm")
class Model(Traced):
    def agrees_with_torch(self, mode):
        theirs = [int(word) for word in self.shell(f"{MODEL[0]} {MODEL[1]} {mode} profile").split()[-3:]]
        rows = self.collect("--profile-from-start", "off", "--", *MODEL, mode)
        times = [int(row["duration"]) for row in rows if row["kind"] == "kernel"]
        ours = [sum(row["kind"] == "memset" for row in rows), len(times), sum(times)]
        print(mode, "ours", ours, "torch's", theirs)
        self.assertEqual(ours[:2], theirs[:2])
        self.assertAlmostEqual(ours[2] / theirs[2], 1, delta=0.03)

    def test_the_timeline_is_torchs(self):
        def kernels_in(name):
            return [event for event in json.loads(self.read(name))["traceEvents"] if event.get("cat") == "kernel"]

        self.shell(f"{MODEL[0]} {MODEL[1]} eager profile")
        self.collect("--profile-from-start", "off", "--timeline", "ours.json", "--", *MODEL, "eager")
        ours, theirs = kernels_in("ours.json"), kernels_in("torch-trace.json")
        self.assertEqual(*(collections.Counter((event["name"], *event["args"]["grid"]) for event in each)
                           for each in (ours, theirs)))
        self.assertAlmostEqual(sum(event["dur"] for event in ours) / sum(event["dur"] for event in theirs), 1, delta=0.05)

    def test_eager(self):
        self.agrees_with_torch("eager")

    def test_compiled(self):
        self.agrees_with_torch("compile")

    def test_overview_tells_tensor_kernels_from_pointwise_ones(self):
        rows = self.collect("--metrics", "overview", "--nvtx-include", "step/", "--", *MODEL, "eager")
        tensor = next(column for column in rows[0] if "tensor" in column)
        self.assertLess(max(float(row[tensor]) for row in rows if "elementwise" in row["kernel"]), 10)
        self.assertGreater(max(float(row[tensor]) for row in rows if "nvjet" in row["kernel"]), 40)
        self.assertGreater(sum(int(row["launches"]) for row in rows if "Backward" in row["kernel"]), 0)
