"""Kernel times with no counters, on the stand-in GPU, where a unit of work takes a nanosecond."""
import os
import pty
import re

from collector_harness import APP, WithSteps
from harness import BUILD, FIXTURES, H200_IMAGE, INSTRUCTIONS, TIME, rows_of

CLOSED = "35"


class Traced(WithSteps):
    def setUp(self):
        super().setUp()
        self.cupti = self.use_faulty_gpu(chips="GH100", image=str(H200_IMAGE))

    def collect(self, steps, *options, **more):
        return rows_of(self.run_tool("collect", *self.cupti, *options, "--", *self.program_for(steps), **more))

    def times(self, *arguments, **more):
        return " ".join(f"{row['kernel']}={row['duration']}" for row in self.collect(*arguments, **more))


class Rows(Traced):
    def test_one_run_gives_each_launch_and_copy(self):
        rows = self.collect("copy:64 push:step a=5/4 pop b=7")
        self.assertEqual([(row["kind"], row["start"], row["duration"]) for row in rows],
                         [("copy", "0", "64"), ("kernel", "64", "5"), ("kernel", "69", "7")])
        expected = {"grid": "(4, 1, 1)", "block": "(32, 1, 1)", "registers": "24", "shared_memory": "528", "launch": "1",
                    "nvtx_range": "step", "theoretical_occupancy": "50", "occupancy_limiter": "blocks", "unit:duration": "ns"}
        self.assertEqual({key: rows[1][key] for key in expected}, expected)
        self.assertEqual((rows[0]["bytes"], rows[2]["nvtx_range"], self.runs()), ("64", "", 1))
        self.assertFalse((self.folder / "gpu.log").exists(), "no counter was touched")

    def test_graphs_nccl_and_child_processes(self):
        self.assertEqual(self.times("APP chain:a=1,ncclAllReduce=2 graph graph; RANK=0 APP exchange=3"),
                         "a=1 ncclAllReduce=2 a=1 ncclAllReduce=2 exchange=3")

    def test_each_filter_also_inside_a_graph(self):
        steps = "a=1 copy:9 chain:b=2,a=3 push:step graph pop start b=4 a=5/2 stop a=6"
        for options, expected in ((("--kernel", "^b"), "b=2 b=4"), (("--launch-skip", 2, "--launch-count", 2), "a=3 b=4"),
                                  (("--skip-kernel", "a", "--per-kernel", 1), "[copy host to device]=9 b=2"),
                                  (("--nvtx-include", "step/"), "b=2 a=3"), (("--profile-from-start", "off"), "b=4 a=5")):
            with self.subTest(options):
                self.assertEqual(self.times(steps, *options), expected)

    def test_a_server_is_ended(self):
        self.assertEqual(self.times("a=1 a=2 a=3 wait:never", "--launch-count", 2, "--kill"), "a=1 a=2")

    def test_many_launches_keep_their_order(self):
        rows = self.collect("a=2x70000 b=3x70000")
        self.assertEqual([int(row["launch"]) for row in rows], list(range(1, 140001)))
        self.assertEqual(sorted(rows, key=lambda row: int(row["start"])), rows)

    def test_what_is_lost_is_said(self):
        self.assertEqual(self.times("a=1 sync _exit"), "a=1")
        self.assertEqual(self.times("a=1 waits release", status=1), "a=1 waits=")
        self.assertIn("no time for 1 row", self.errors)
        self.assertEqual(self.times("a=1 sync abort", status=1), "a=1")
        self.assertIn("signal 6", self.errors)
        self.assertEqual(self.times("a=1", "--kernel", "b", status=1), "")
        self.assertIn("no kernel", self.errors)

    def test_launches_are_counted_where_they_are_made(self):
        for steps in ("a=1 sync bx7 _exit", "a=1 sync chain:b,b,b graph bx4 _exit"):
            with self.subTest(steps):
                self.assertEqual(self.times(steps, status=1), "a=1")
                self.assertIn("the trace lacks 7 launches", self.errors)

    def test_with_no_option_the_whole_program_is_timed(self):
        self.assertEqual(self.times("a=1 start b=2 stop c=3"), "a=1 b=2 c=3")

    def test_a_dependent_launch_has_only_its_own_time(self):
        rows = self.collect("long=500 dependent=2 next=3")
        self.assertEqual([(row["duration"], row["flags"]) for row in rows], [("500", ""), ("2", "started-early"), ("3", "")])

    def test_the_programs_own_profiler_is_neither_refused_nor_let_in(self):
        for steps in ("a=1 client b=2", f"a=1 client:{BUILD}/faulty-gpu/libcupti.so.99 b=2"):
            self.assertEqual(self.times(steps), "a=1 b=2")

    def test_what_only_a_kernels_code_shows(self):
        rows = self.collect(f"module:{FIXTURES}/programs/kernel_code.cubin plain barriers starts_graph calls_a_starter", status=1)
        self.assertEqual([(row["theoretical_occupancy"], row["flags"]) for row in rows],
                         [("50", ""), ("6.25", ""), ("50", "launches-kernels"), ("50", "launches-kernels")])
        self.assertIn("cannot see the kernels that calls_a_starter, starts_graph may have launched", self.errors)

    def test_totals_cover_every_launch_whatever_is_sampled(self):
        for options in ((), ("--per-kernel", 1), ("--per-kernel", 1, "--metrics", INSTRUCTIONS), ("--metrics", INSTRUCTIONS)):
            with self.subTest(options):
                rows = self.collect("copy:999 rare=25 often=1 often=2x37", "--table", "kernels", *options)
                self.assertEqual([(row["short_name"], row["launches"], row["total:duration"], row["share"]) for row in rows],
                                 [("often", "38", "75", "75"), ("rare", "1", "25", "25")])
                self.assertEqual((rows[0]["unit:total:duration"], rows[0]["unit:share"]), ("ns", "%"))

    def test_a_saved_trace_can_be_summarised(self):
        self.collect("copy:9 a=1 a=2", "--out", "t.csv")
        rows = rows_of(self.run_tool("merge", "t.csv", "--table", "kernels"))
        self.assertEqual([(row["kernel"], row["total:duration"], row["share"]) for row in rows], [("a", "3", "100")])

    def test_json_has_the_same_rows(self):
        table = self.table_of(*self.cupti, "--table", "kernels", "--", APP, "a=4x2")
        self.assertEqual([(row["launches"], row["values"]["total:duration"]) for row in table["launches"]], [(2, 8)])


class LastRemedy(Traced):
    def test_closed_counters_still_give_every_launchs_time(self):
        self.environment["FAULTY_RESULT"] = CLOSED
        self.assertEqual(self.times("a=1 b=2", "--metrics", "dram__bytes", status=1), "a=1 b=2")
        self.assertRegex(self.errors, r"(?s)permission.*(SYS_ADMIN|root|Control Panel).*no values for dram__bytes")
        text = self.run_tool("diagnose", *self.cupti, "--metrics", "dram__bytes", "--collect", "d.csv", "--", APP, "a=1", "b=2",
                             status=1)
        self.assertEqual([row["duration"] for row in rows_of(self.read("d.csv"))], ["1", "2"])
        self.assertIn("metric-bisect collect -- ./app", text)

    def test_a_gpu_with_no_metrics(self):
        self.environment["FAULTY_CHIPS"] = "GP100"
        self.assertEqual(self.times("a=1", "--metrics", "overview", status=1), "a=1")

    def test_a_kernel_that_cannot_be_profiled_gets_its_time(self):
        self.assertEqual(self.times("a=1 exchange=2 b=3", "--metrics", INSTRUCTIONS, status=1), "a=1 exchange=2 b=3")
        self.run_tool("diagnose", *self.cupti, "--metrics", INSTRUCTIONS, "--collect", "d.csv", "--", APP, "a=1", "exchange=2",
                      status=1)
        self.assertEqual([(row["kernel"], row[INSTRUCTIONS], row["duration"]) for row in rows_of(self.read("d.csv"))],
                         [("a", "1", "1"), ("exchange", "", "2")])

    def test_a_misspelt_metric_runs_nothing(self):
        self.assertEqual((self.collect("a", "--metrics", "dram__bytse.sum", status=1), self.runs()), ([], 0))

    def test_doctor_says_what_can_be_had(self):
        self.environment["FAULTY_RESULT"] = CLOSED
        self.assertRegex(self.run_tool("doctor", *self.cupti, status=1), r"(?s)Kernel times can be had.*collect -- ./app")


class Overview(Traced):
    def test_it_samples_the_counters_and_times_every_launch(self):
        rows = self.collect("a=60x50 b=7", "--metrics", "overview")
        self.assertEqual([(row["launches"], row["total:duration"], row["dram__bytes.sum"]) for row in rows],
                         [("50", "3000", "60"), ("1", "7", "7")])
        self.assertEqual((self.runs(), rows[0]["bound_by"], rows[0]["GB/s"]), (1, "compute", "1"))
        self.assertRegex(self.errors, r"(?s)GB/s +tensor +bound by +kernel\n100% █+ +3.00 +50 +1 +100% +compute +a\n")

    def test_samples_that_are_unlike_the_rest_give_no_verdict(self):
        row, = self.collect("a=5000x3 a=900000x20", "--metrics", "overview")
        self.assertEqual(row["bound_by"], "unclear")

    def test_launches_of_runs_that_differ_are_not_joined(self):
        rows = self.collect("a=5x4 tuned=1xrun", "--metrics", "overview", "--table", "launches", "--journal", "j", status=1)
        self.assertEqual([(row["kernel"], row[TIME], row["duration"], row["flags"]) for row in rows],
                         [("a", "5", "5", "")] * 3
                         + [("a", "", "5", ""), ("tuned", "1", "", "runs-differ"), ("tuned", "", "1", "")])

    def test_it_takes_one_pass_on_every_chip(self):
        for chip in set(self.run_tool("list", "--chips").split()) - {"GV11B"}:
            with self.subTest(chip):
                group, = self.json_of("check", "--chip", chip, "--metrics", "overview")["plan"]["groups"]
                self.assertEqual((len(group["metrics"]) > 5, group["passes"]), (True, 1))


class Summary(Traced):
    def test_it_follows_the_programs_own_output(self):
        text = self.run_tool("collect", *self.cupti, "--out", "t.csv", "--", "sh", "-c",
                             f"echo hello; echo oops >&2; {APP} big=3000000 small=500000x2")
        self.assertEqual(text.splitlines()[:5], ["hello", "4.00 ms in 3 launches of 2 kernels",
                                                 "share              ms  calls  kernel", " 75% ███████▌    3.00      1  big",
                                                 " 25% ██▌         1.00      2  small"])
        self.assertIn("oops", self.errors)
        rows = rows_of(self.read("t.csv"))
        self.assertIn(f"t.csv: {len(rows)} rows and {len(rows[0])} columns", text)

    def test_counters_get_a_summary_with_times_and_no_extra_column(self):
        rows = self.collect("echo hello; APP a=2000000", "--metrics", INSTRUCTIONS)
        self.assertNotIn(TIME, rows[0])
        self.assertIn("hello\n2.00 ms in 1 launch", self.errors)

    def test_a_terminal_gets_the_summary_and_the_table_a_fresh_name(self):
        self.write("metric-bisect-table.csv", "mine")
        near, far = pty.openpty()
        self.run_tool("collect", *self.cupti, "--", APP, "a=5", stdout=far)
        shown = re.sub(r"\x1b\[[\d;]*m", "", os.read(near, 9999).decode())
        for descriptor in (near, far):
            os.close(descriptor)
        self.assertRegex(shown, r"(?s)100% █+ .* a\r\n.*metric-bisect-table-2.csv: 1 row")
        self.assertEqual(rows_of(self.read("metric-bisect-table-2.csv"))[0]["duration"], "5")
