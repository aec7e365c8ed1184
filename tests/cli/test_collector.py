"""The collector's rows are right, however launches are batched, replayed and selected."""
import os
import pty
import signal
import unittest

from collector_harness import APP, Collector
from harness import INSTRUCTIONS, IS_SANITIZED, TEN, TIME, kernel_names, rows_of

HIT_RATE = "lts__t_sector_hit_rate.pct"
slow_in_cupti = unittest.skipIf(IS_SANITIZED, "its minutes go to CUPTI's own code, which a sanitizer slows and cannot check")


class Batching(Collector):
    def test_one_session_serves_many_batches(self):
        rows = self.collect("a=5x600 b=7")
        self.assertEqual([row["values"][INSTRUCTIONS] for row in rows], [5] * 600 + [7])
        self.assertEqual([row["launch"] for row in rows], list(range(1, 602)))
        self.assertEqual((self.read("gpu.log").count("session"), self.runs()), (1, 1))
        self.assertLess(self.read("gpu.log").count("batch"), 20)

    def test_rows_describe_the_launch(self):
        self.collect("push:outer push:inner a/4 pop pop")
        row = self.table["launches"][0]
        self.assertEqual([row[key] for key in ("grid", "stream", "nvtx_range", "registers", "shared_memory")],
                         ["(4, 1, 1)", 7, "outer/inner", 24, 528])
        self.assertEqual(self.table["columns"][0]["unit"], "inst")

    def test_a_refused_launch_a_reset_and_threads_shift_no_value(self):
        self.assertEqual(self.work("a=1 refused b=2 reset c=3 threads:d=4x100"), "a=1 b=2 c=3" + " d=4" * 200)

    def test_a_range_that_cannot_be_matched_costs_one_row(self):
        self.environment["FAULTY_EXTRA_RANGE_AT"] = "2"
        self.assertEqual(self.work("a=1x3 a=2 a=3x3", status=1), "a=1 a=1 a=1 a=3 a=3 a=3")
        self.assertRegex(self.errors, "(?s)could not be matched to 1 launch.*run a second time")

    def test_a_second_run_that_fails_keeps_the_first_runs_rows(self):
        self.assertEqual(self.work("mkdir made && APP a=1x3 sync b=2 _exit", status=1), "a=1 a=1 a=1")

    def test_a_range_that_is_popped_with_a_payload_ends(self):
        rows = self.collect("push:init a poppayload b")
        self.assertEqual([row.get("nvtx_range") for row in rows], ["init", None])

    def test_a_crash_keeps_its_rows(self):
        self.assertEqual(self.work("a=1 b=2 abort", status=1), "a=1 b=2")

    def test_a_process_with_no_exit_handlers_loses_none(self):
        self.assertEqual((self.work("a=1 sync _exit"), self.runs()), ("a=1", 1))
        self.assertEqual(self.work("a=1 b=2 _exit"), "a=1 b=2")

    def test_ctrl_c_keeps_the_rows_so_far(self):
        process = self.start("collect", *self.cupti, "--metrics", TEN, "--out", "data.csv", "--", APP, "a=5x3", "touch:ready",
                             "wait:never")
        self.wait_until((self.folder / "ready").exists)
        process.send_signal(signal.SIGINT)
        self.assertRegex(process.communicate()[1], r"interrupted.*run:\n.* collect --cupti")
        rows = rows_of(self.read("data.csv"))
        self.assertEqual((process.returncode, [(row[INSTRUCTIONS], row[HIT_RATE]) for row in rows]), (3, [("5", "")] * 3))

    def test_a_run_that_was_interrupted_is_not_said_to_differ(self):
        steps = "if [ -s runs ]; then APP a=5 touch:ready wait:never; else APP a=5x3; fi"
        process = self.start("collect", *self.cupti, "--metrics", TEN, "--replay", "application", "--", *self.program_for(steps))
        self.wait_until((self.folder / "ready").exists)
        process.send_signal(signal.SIGINT)
        self.assertNotIn("differ", "".join(process.communicate()))

    def test_progress_counts_runs_and_launches(self):
        ours, theirs = pty.openpty()
        process = self.start("collect", *self.cupti, "--metrics", TEN, "--replay", "application", "--", APP, "ax3", "wait:go",
                             stderr=theirs)
        os.close(theirs)  # so that the read fails if the program ends first
        shown = b""
        while b"run 1 of 3: 3 launches" not in shown:
            shown += os.read(ours, 1000)
        self.write("go", "")
        process.communicate()
        self.assertEqual(process.returncode, 0)


class Replay(Collector):
    def test_application_replay_gets_a_metric_of_two_passes_and_repeats_no_kernel(self):
        self.assertEqual(self.work("once=3 a=5x300 b=7", "--replay", "application", metrics=TEN),
                         "once=3" + " a=5" * 300 + " b=7")
        self.assertEqual(self.runs(), 3)

    def test_kernel_replay_takes_one_run_and_one_session(self):
        self.assertEqual(self.work("a=5x3", "--replay", "kernel", metrics=TEN), "a=5 a=5 a=5")
        self.assertEqual((self.runs(), self.read("gpu.log").count("session")), (1, 1))
        self.run_tool("collect", *self.cupti, "--metrics", TEN, "--replay", "kernel", "--", APP, "once", status=1)

    @slow_in_cupti
    def test_auto_picks_the_cheaper_and_falls_back(self):
        self.collect("ax3000", metrics=TEN)
        self.assertRegex(self.errors, r"(?s)picked application replay.*--replay rotate")
        self.assertEqual(self.work("sleep 1; APP a=5", metrics=TEN), "a=5")
        self.assertEqual(("picked kernel replay" in self.errors, self.runs()), (True, 2))
        self.assertEqual(self.work("sleep 1; APP once=5", metrics=TEN), "once=5")
        self.assertIn("application replay is used instead", self.errors)

    @slow_in_cupti
    def test_a_long_list_is_replayed_in_parts(self):
        self.assertEqual(self.work("a=5", "--replay", "application", metrics=f"{INSTRUCTIONS},regex:^lts__t_sectors_srcunit"),
                         "a=5")

    def test_runs_that_differ_mix_no_row_in_silence(self):
        rows = self.collect("a=5 tuned=runxrun b=7", "--replay", "application", metrics=TEN, status=1)
        self.assertEqual({row["kernel"]: (set(row["values"].values()),
                                          row.get("flags")) for row in rows if row["kernel"] != "tuned"},
                         {"a": ({5}, None), "b": ({7}, None)})
        tuned = [row for row in rows if row["kernel"] == "tuned"]
        self.assertEqual([row["flags"] for row in tuned[:-1]], [["runs-differ"]] * 3)
        self.assertEqual(max(len(set(row["values"].values()) - {None}) for row in tuned), 1)

    def test_rotation_takes_one_run_and_flags_what_it_cannot_vouch_for(self):
        rows = self.collect("steady=5x300 rare=6 " + "uneven=10 uneven=90 " * 6, "--replay", "rotate", metrics=TEN, status=1)
        self.assertEqual({row["kernel"]: (row["launches"], row["flags"][2:]) for row in rows},
                         {"steady": (300, []), "rare": (1, ["too-few-launches"]), "uneven": (12, ["launches-differ-in-work"])})
        self.assertEqual({rows[0]["values"][name] for name in TEN.split(",")}, {5})
        self.assertEqual((self.runs(), rows[0]["values"]["estimated_total:" + TIME]), (1, 1500))

    def test_rotation_goes_through_groups_that_conflict(self):
        row = self.collect("a=5x20", "--replay", "rotate", metrics="dram__bytes,pcie__read_bytes")[0]
        self.assertEqual((row["values"]["dram__bytes.sum"], row["values"]["pcie__read_bytes.sum"], self.runs()), (5, 5, 1))


class Selection(Collector):
    def test_each_filter(self):
        steps = "a=1 push:step b=2 a=3 pop start b=4 a=5/2 stop start a=6"
        for options, expected in ((("--kernel", "^b"), "b=2 b=4"), (("--skip-kernel", "a"), "b=2 b=4"),
                                  (("--launch-skip", 2, "--launch-count", 2), "a=3 b=4"), (("--per-kernel", 1), "a=1 b=2 a=5"),
                                  (("--launch-skip", 2, "--per-kernel", 1), "a=3 b=4 a=5"),
                                  (("--nvtx-include", "step/"), "b=2 a=3"), (("--nvtx-include", "step"), "b=2 a=3"),
                                  (("--profile-from-start", "off"), "b=4 a=5 a=6")):
            with self.subTest(options):
                self.assertEqual(self.work(steps, *options), expected)

    def test_launches_that_are_not_wanted_cost_little(self):
        self.assertEqual(self.work("a=1x20000 b=2", "--per-kernel", 1), "a=1 b=2")
        self.assertLess(sum(int(line.split()[-1]) for line in self.read("gpu.log").splitlines() if "batch" in line), 40)

    def test_a_server_is_ended_after_its_last_launch(self):
        options = ("--launch-count", 2, "--kill", "--replay", "application")
        self.assertEqual(self.work("APP a=1 b=2 touch:went-on; sleep 600", *options, metrics=TEN), "a=1 b=2")
        self.assertFalse((self.folder / "went-on").exists())
        self.assertEqual(self.json_of("diagnose", *self.cupti, "--metrics", TEN, *options[:3], "--", APP, "ax3",
                                      "wait:never")["verdict"], "ok")
        self.refused("collect", "--metrics", TEN, "--kill", "--", APP, saying="--launch-count")

    def test_every_run_gets_the_input(self):
        self.write("steps", "a=1 b=2")
        self.assertEqual(self.work("input", "--stdin", "steps", "--replay", "application", metrics=TEN), "a=1 b=2")
        self.assertEqual(self.work("input", "--stdin", "-", "--replay", "application", metrics=TEN, stdin="c=3"), "c=3")
        self.refused("collect", "--metrics", TEN, "--stdin", "nowhere", "--", APP, saying="nowhere")

    def test_kernels_that_must_overlap_run_as_usual(self):
        self.assertEqual(self.work("a=1 ncclDevKernel_AllReducex2 a=2"), "a=1 a=2")
        self.assertIn("Left out 2 launches of NCCL", self.errors)
        self.assertEqual(self.work("a=1 exchange a=2", "--skip-kernel", "exchange"), "a=1 a=2")


class Sampling(Collector):
    def test_only_the_launchs_own_samples_count(self):
        busy = "sm__cycles_active.avg.pct_of_peak_sustained_elapsed"
        for work in (1_000_000, 2_000_000_000):
            rows = self.collect(f"a={work}x2", "--mode", "pm-sampling",
                                metrics=f"sm__cycles_active.avg,sm__cycles_active.max,{busy},{TIME}")
            self.assertEqual([row["values"] for row in rows],
                             [{"sm__cycles_active.avg": work, "sm__cycles_active.max": work, busy: 100, TIME: work}] * 2)


class Diagnosing(Collector):
    def diagnose(self, steps, metrics=TEN):
        return self.json_of("diagnose", *self.cupti, "--metrics", metrics, "--", APP, *steps.split())

    def test_a_few_launches_are_probed_and_an_ok_says_so(self):
        report = self.diagnose("ax500 b/2 b/3")
        self.assertEqual((report["verdict"], report["coverage"]), ("ok", {"launches": 502, "profiled": 4}))
        self.assertEqual(report["kernels"][0]["calls"], 500)

    def test_configuration_is_told_before_the_program_runs(self):
        report = self.diagnose("a", metrics="dram__bytes,pcie__read_bytes")
        self.assertIn("Configuration fails for these together", self.errors)
        self.assertEqual([probe["stage"] for probe in report["probes"]["log"]][:2], ["configuration"] * 2)

    def test_the_trace_outlives_a_process_with_no_exit_handlers(self):
        self.assertEqual(self.diagnose("ax3 sync _exit")["kernels"][0]["calls"], 3)

    def test_a_kernel_that_cannot_be_replayed_is_named(self):
        report = self.diagnose("a once b")
        self.assertEqual((report["verdict"], report["findings"][0]["kernel"]), ("replay", "once"))

    def test_tables_by_kernel_and_plain(self):
        options = ("collect", *self.cupti, "--metrics", INSTRUCTIONS, "--table")
        rows = rows_of(self.run_tool(*options, "kernels", "--", APP, "a=10", "b=7", "b=9", "a=1/2"))
        self.assertEqual([(row["kernel"], row["launches"], row[INSTRUCTIONS], row["total:" + TIME]) for row in rows],
                         [("b", "2", "8", "16"), ("a", "1", "10", "10"), ("a", "1", "1", "1")])
        rows = rows_of(self.run_tool(*options, "plain", "--", APP, "a"))
        self.assertEqual((kernel_names(rows), [name for name in rows[0] if ":" in name]), (["a"], []))
