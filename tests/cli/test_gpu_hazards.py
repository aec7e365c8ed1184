"""On a real GPU, the collector changes no program's result, and gives the rows that are due."""
import subprocess

from gpu_harness import built, needs_gpu
from harness import INSTRUCTIONS, Case, kernel_names

HIT_RATE = "l1tex__t_sector_hit_rate.pct"
READS = "dram__bytes_read.sum"
WHOLE = "whole"


@needs_gpu
class Hazards(Case):
    def check(self, program, case, kernels, *options, status=0, metrics=INSTRUCTIONS):
        """`status` is collect's own, which is 1 where a launch has to be left out. Returns the rows' values."""
        command = [built(program, "-rdc=true", "-lcuda", "-lcudadevrt"), case]
        self.assertEqual(subprocess.run(command, capture_output=True, timeout=30).returncode, 0, "it fails by itself")
        self.write("statuses", "")
        rows = self.table_of("--metrics", metrics, "--timeout", 40, *options, "--", "sh", "-c",
                             '"$@"; s=$?; echo $s >>statuses; exit $s', "sh", *command, status=None)["launches"]
        # Where no launch could be profiled, the rows have only their times.
        rows = [row for row in rows if metrics in row["values"]]
        names = [WHOLE if name.startswith("[graph") else name for name in kernel_names(rows)]
        values = [row["values"][metrics] for row in rows]
        statuses = self.read("statuses").split()
        print(f"{case} {' '.join(options)}: the program exits {statuses}, collect {self.status};",
              f"{len(rows)} rows: {list(zip(names, values))[:4]}", flush=True)
        self.assertEqual(set(statuses[1:] if case == "meeting" and not options else statuses), {"0"}, self.errors)
        self.assertEqual((sorted(names), self.status), (sorted(kernels), status), self.errors)
        self.assertNotIn(None, values)
        return values

    def test_the_order_of_a_graphs_launches(self):
        self.check("hazards", "order", ["first"], "--kernel", "first", "--per-kernel", "1")

    def test_a_graphs_user_object(self):
        self.check("hazards", "object", ["first"], "--kernel", "first")
        self.check("hazards", "object", ["first", "late_read"])

    def test_a_skipped_kernel_that_waits(self):
        self.check("hazards", "skip", [], "--skip-kernel", "waits", status=1)

    def test_a_nodes_carve_out(self):
        _, direct, node = self.check("hazards", "carveout", ["reread"] * 3, metrics=HIT_RATE)
        self.assertAlmostEqual(direct, node, delta=1)

    def test_another_streams_copy(self):
        self.assertLess(max(self.check("hazards", "copy", ["busy"] * 3, metrics=READS)), 2**20)

    def test_a_graph_launched_with_another_context_current(self):
        values = self.check("hazards", "othergraph", ["busy", "put"] * 2)
        self.assertAlmostEqual(sum(values[:2]) / sum(values[2:]), 1, delta=0.02)

    def test_a_graph_in_another_contexts_stream(self):
        self.assertGreater(self.check("hazards", "otherstream", [WHOLE])[0], 0)

    def test_an_assertion(self):
        self.check("hazards", "assert", ["first"], status=1)

    def test_the_other_hazards(self):
        three = ["first", "put", "first"]
        for case, kernels in {"updatable": [WHOLE], "blocksize": ["sized"], "smem": [WHOLE], "huge": [WHOLE],
                              "release": ["first", "put"], "threads": ["first", "put"] * 5000, "nested": ["parent"],
                              "branches": ["first", "put"], "green": three, "greencurrent": three, "noctx": three,
                              "otherctx": three}.items():
            with self.subTest(case):
                self.assertGreater(min(self.check("hazards", case, kernels)), 0)

    def test_features_that_lose_no_row(self):
        for case, kernels in {"lategreen": ["first", "put", "first"], "destroyedctx": ["put", "first"],
                              "perthread": ["digit"] * 6, "pageable": [WHOLE], "update": ["digit"] * 5, "child": ["digit"] * 4,
                              "allocation": [WHOLE], "eventnode": [WHOLE, "digit"], "conditional": [WHOLE],
                              "devicelaunch": [WHOLE], "cooperative": ["count_together"], "cluster": ["cluster_size"],
                              "programmatic": ["primary", "secondary"], "meeting": [WHOLE],
                              "tail": ["first", "tail", "digit"]}.items():
            with self.subTest(case):
                self.assertGreater(min(self.check("guide_hazards", case, kernels)), 0)
        self.check("guide_hazards", "lategreen", ["first"] * 2, "--kernel", "first")
        self.check("guide_hazards", "threadcopy", ["first"], "--skip-kernel", "meet")

    def test_a_stream_that_another_thread_destroys(self):
        self.check("guide_hazards", "destroyedstream", ["put"] * 2, "--per-kernel", "2")

    def test_features_that_cost_a_row(self):
        for case, kernels in {"waitvalue": ["first"] * 2, "hostfunction": ["first"], "hostnode": [WHOLE],
                              "besidecapture": ["digit"] * 3}.items():
            with self.subTest(case):
                self.check("guide_hazards", case, kernels, status=1)
