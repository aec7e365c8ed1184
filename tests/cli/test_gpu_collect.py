"""The collector's values, on a real Hopper GPU."""
import collections
import sys
import time

from gpu_harness import built, needs_gpu, needs_module, needs_ncu, needs_pm_sampling
from harness import FIXTURES, INSTRUCTIONS, TEN, TIME, Case, kernel_names

KNOWN_COUNTS = {"before": 524288, "after": 786432, "step": 9}
GIBIBYTE = 2**30


class Collecting(Case):
    def collect(self, *arguments, metrics=TEN, **options):
        start = time.monotonic()
        table = self.json_of("collect", "--metrics", metrics, "--timeout", 60, *arguments, **options)
        print(f"\n$ collect {' '.join(map(str, arguments))}\n{self.errors}{len(table['launches'])} rows from",
              f"{len(table['runs'])} runs in {time.monotonic() - start:.1f} s", flush=True)
        return table["launches"]

    def assert_whole(self, rows):
        self.assertTrue(rows)
        self.assertEqual([row for row in rows if None in row["values"].values()][:2], [])

    def assert_known_counts(self, rows):
        known = [(name, row) for name, row in zip(kernel_names(rows), rows) if name in KNOWN_COUNTS]
        self.assert_whole([row for _, row in known])
        self.assertEqual({(name, row["values"][INSTRUCTIONS]) for name, row in known} - KNOWN_COUNTS.items(), set())


@needs_gpu
class Zoo(Collecting):
    def zoo(self, mode, *options, **more):
        rows = self.collect(*options, "--", built("zoo"), mode, **more)
        self.assert_known_counts(rows)
        return rows

    def test_both_kinds_of_replay_give_the_same_values(self):
        by_kernel, by_application = (self.zoo("plain", "--replay", replay)[0] for replay in ("kernel", "application"))
        print(by_kernel, by_application, sep="\n")
        for name in ("l1tex__t_bytes.sum", "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"):
            self.assertEqual(by_kernel["values"][name], by_application["values"][name])
        self.assertTrue(30 < by_application["values"]["lts__t_sector_hit_rate.pct"] < 110)
        self.assertEqual((by_application["shared_memory"], by_application["registers"] > 0), (0, True))

    def test_host(self):
        rows = self.zoo("host")
        self.assert_whole(rows)
        self.assertEqual(kernel_names(rows), ["before", "ask_host", "after"])
        self.assertEqual(["host-memory" in row.get("flags", []) for row in rows], [False, True, False])

    def test_host_with_a_conflict(self):
        self.assert_whole(self.collect("--", built("zoo"), "host", metrics="dram__bytes_read.sum,pcie__read_bytes.sum"))

    def test_graph(self):
        rows = self.zoo("graph")
        self.assertEqual(kernel_names(rows), ["in_graph", "after"] * 2)
        self.assertEqual({tuple(row["flags"]) for row in rows}, {("graph-node",)})

    def test_loop_graph(self):
        rows = self.zoo("loop-graph")
        self.assert_whole(rows)
        print(rows[1])
        self.assertEqual(rows[1]["flags"], ["whole-graph", "includes-launch-overhead"])
        self.assertAlmostEqual(rows[1]["values"]["l1tex__t_bytes.sum"] / (3 * 8 * 2**20), 1, delta=0.01)

    def test_watchdog(self):
        self.assertEqual(len(self.zoo("watchdog")), 402)

    def test_varies(self):
        rows = self.zoo("varies")
        self.assert_whole(rows)
        self.assertEqual(set(kernel_names(rows)), {"before", "extra", "after"})

    def test_child(self):
        self.assertEqual(kernel_names(self.zoo("child")), ["before", "after"])

    @needs_ncu
    def test_reset(self):
        # After the reset, `after` takes the roots of zeros, which is another path than the usual one.
        ours = self.collect("--", built("zoo"), "reset")
        theirs = self.collect("--profiler", "ncu", "--", built("zoo"), "reset", metrics=INSTRUCTIONS)
        self.assert_whole(ours)
        self.assertEqual(*([row["values"][INSTRUCTIONS] for row in rows] for rows in (ours, theirs)))

    def test_two_processes_share_the_gpu(self):
        rows = self.collect("--", "sh", "-c", f"{built('zoo')} many 300 & {built('zoo')} many 300; wait", metrics=INSTRUCTIONS)
        self.assert_known_counts(rows)
        self.assertEqual(len(rows), 604)


@needs_gpu
class Known(Collecting):
    def known(self, *arguments, options=(), **more):
        return self.collect(*options, "--", built("known"), *arguments, **more)

    def test_memory_traffic(self):
        for replay in ("kernel", "application"):
            _, written, _, read = (row["values"] for row in self.known("traffic", options=("--replay", replay)))
            print(replay, written["dram__bytes_write.sum"] / GIBIBYTE, read["dram__bytes_read.sum"] / GIBIBYTE)
            self.assertAlmostEqual(written["dram__bytes_write.sum"] / GIBIBYTE, 1, delta=0.05)
            self.assertAlmostEqual(read["dram__bytes_read.sum"] / GIBIBYTE, 1, delta=0.05)

    def test_a_graph_that_changes_keeps_its_results(self):
        rows = self.known("graph", options=("--replay", "application"))
        self.assert_whole(rows)
        self.assertEqual(kernel_names(rows), ["append_digit"] * 42)

    def test_a_capture_and_overlapping_kernels_are_left_alone(self):
        self.assertEqual(len(self.known("capture", metrics=INSTRUCTIONS, status=1)), 2)
        self.assertEqual(kernel_names(self.known("nccl", metrics=INSTRUCTIONS)), ["append_digit"] * 2)

    def test_rows_outlive_a_sudden_end(self):
        self.assertEqual(len(self.known("abort", metrics=INSTRUCTIONS, status=1)), 3)
        self.assertEqual(len(self.known("_exit", metrics=INSTRUCTIONS)), 3)

    def test_rotation_flags_uneven_work(self):
        rows = {row["grid"]: row for row in self.known("uneven", options=("--replay", "rotate"))}
        for row in rows.values():
            self.assertNotIn(None, [row["values"][name] for name in TEN.split(",")])
            self.assertIsNone(row["values"][f"total:{INSTRUCTIONS}"])
        self.assertIn("launches-differ-in-work", rows["(1, 1, 1)"]["flags"])
        self.assertEqual(rows["(2, 1, 1)"]["flags"], ["totals-estimated", "from-different-launches"])

    @needs_pm_sampling
    def test_pm_sampling_counts_the_kernel_alone(self):
        busy = "sm__cycles_active.avg.pct_of_peak_sustained_elapsed"
        for cycles in (2_000_000, 200_000_000, 2_000_000_000):
            values = self.known("spin", cycles, options=("--mode", "pm-sampling"),
                                metrics=f"sm__cycles_active.avg,sm__cycles_active.max,{busy},{TIME}")[0]["values"]
            print(values)
            self.assertAlmostEqual(values["sm__cycles_active.avg"] / cycles, 1, delta=0.005)
            self.assertAlmostEqual(values["sm__cycles_active.max"] / cycles, 1, delta=0.005)
            self.assertGreater(values[busy], 95)


@needs_gpu
@needs_ncu
class Selection(Collecting):
    def test_each_filter_means_the_same_under_both_profilers(self):
        self.write("input", "2\n")
        for options, program, expected in (
                (("--nvtx-include", "train_step"), ("zoo", "nvtx"), ["step"]),
                (("--skip-kernel", "^exchange"), ("zoo", "pair"), ["before", "after"]),
                (("--per-kernel", 2), ("zoo", "many", 50), ["before", "step", "step", "after"]),
                (("--launch-skip", 1, "--launch-count", 2, "--kill"), ("zoo", "many", 2_000_000_000), ["step"] * 2),
                (("--stdin", "input"), ("known", "input"), ["append_digit"] * 2)):
            for profiler in ("cupti", "ncu"):
                with self.subTest(options=options, profiler=profiler):
                    rows = self.collect("--profiler", profiler, *options, "--", built(program[0]), *program[1:],
                                        metrics=INSTRUCTIONS)
                    self.assertEqual(kernel_names(rows), expected)
                    self.assertEqual(rows[0].get("nvtx_range"), "train_step" if "nvtx" in program else None)


@needs_gpu
@needs_module("torch")
class Frameworks(Collecting):
    def framework(self, name, **more):
        rows = self.collect("--", sys.executable, FIXTURES / "programs/frameworks.py", name, **more)
        print(collections.Counter(tuple(row.get("flags", ())) for row in rows))
        # Launches of one kernel and shape do the same work here, in a graph or not.
        counts = collections.defaultdict(set)
        for row in rows:
            counts[row["kernel"], row["grid"], row["block"]].add(row["values"][INSTRUCTIONS])
        print({key[0][:30]: value for key, value in list(counts.items())[:8]})
        return rows

    def test_compiled(self):
        rows = self.framework("compiled")
        self.assert_whole(rows)
        self.assertIn(["graph-node"], [row.get("flags") for row in rows])

    @needs_module("jax")
    def test_jax(self):
        self.environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        self.assert_whole(self.framework("jax"))

    @needs_module("triton")
    def test_autotuned(self):
        self.assert_whole(self.framework("autotuned", status=None))

    @needs_ncu
    def test_values_agree_with_ncu(self):
        script = (sys.executable, FIXTURES / "programs/step.py", 2)
        metrics = f"{INSTRUCTIONS},{TIME},dram__bytes_read.sum,dram__bytes_write.sum"
        ours = self.collect("--", *script, metrics=metrics)
        theirs = self.collect("--", "ncu", "--cache-control", "none", *script, metrics=metrics)
        self.assertEqual(*([row["values"][INSTRUCTIONS] for row in rows] for rows in (ours, theirs)))
        ratios = {name: sum(row["values"][name] for row in ours) / sum(row["values"][name] for row in theirs)
                  for name in metrics.split(",")}
        print(len(ours), "launches; our totals over ncu's:", ratios)
        self.assertAlmostEqual(ratios[TIME], 1, delta=0.05)
        self.assertAlmostEqual(ratios["dram__bytes_read.sum"], 1, delta=0.05)
