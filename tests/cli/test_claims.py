"""What a diagnosis says is what its probes showed, and it takes few runs of the program to say it."""
import os
import random
import re
import shlex
import signal

from harness import CAPTURES, INSTRUCTIONS, TEN, rows_of, validated
from test_mending import GPU_PROGRAM, METRICS, NCU, Mending


class Verdicts(Mending):
    def diagnose(self, *command, **more):
        return self.json_of("diagnose", *self.cupti, "--", *command, **more)

    def test_a_gpu_that_was_busy_once_is_blamed_on_no_option(self):
        self.plant(once=(CAPTURES / "ncu-busy.txt").read_text())
        report = self.diagnose(*NCU, "--cache-control", "none", GPU_PROGRAM, "a")
        self.assertEqual((report["findings"], report["remedies"]), ([], []))
        self.assertIn("failed once", report["notes"][0])

    def test_a_place_that_the_profiler_would_refuse_is_not_ok(self):
        report = self.diagnose(*NCU, "-o", "missing/report", GPU_PROGRAM, "a")
        self.assertEqual((report["verdict"], report["findings"][0]["options"]), ("setup", ["-o missing/report"]))

    def test_an_option_of_the_output_is_checked_too(self):
        self.assertEqual(self.diagnose(*NCU, "--page", "all", GPU_PROGRAM, "a")["findings"][0]["options"], ["--page all"])

    def test_a_slow_program_that_then_fails_is_not_ok(self):
        self.write("late", "#!/bin/sh\nsleep 17\nexit 1\n", executable=True)
        report = self.diagnose(*NCU, "-c", "1", "./late")
        self.assertEqual((report["verdict"], report["remedies"]), ("application", []))

    def test_a_filter_that_matches_nothing_is_not_ok(self):
        report = self.diagnose(*NCU, "--nvtx", "--nvtx-include", "a/", "--nvtx-include", "stpe/", GPU_PROGRAM,
                               "push:a", "one", "pop", "push:step", "two", "pop")
        self.assertEqual((report["verdict"], report["findings"][0]["options"]), ("no-kernels", ["--nvtx-include stpe/"]))

    def test_our_own_rerun_is_not_blamed_on_the_program(self):
        self.write("fresh", f"#!/bin/sh\nmkdir results && exec {GPU_PROGRAM} a\n", executable=True)
        report = self.diagnose(*NCU, "-k", "shfit", "./fresh", status=None)
        self.assertEqual((report["verdict"], report["findings"][0]["rule"]), ("setup", "fails-when-rerun"))
        self.assertEqual((report["remedies"][0]["verified"], report["remedies"][0]["missing"]["metrics"]), (False, []))

    def test_the_reproducer_is_the_users_command(self):
        self.plant(fail_together=[METRICS[:2]])
        report = self.diagnose("env", "A=1", *NCU, "-k", "shift", "--replay-mode", "application", "true")
        self.assertRegex(shlex.join(report["findings"][0]["reproducer"]), "^env A=1 ncu .*-k shift --replay-mode application")

    def test_a_saved_report_gives_the_same_text(self):
        self.plant(fail_together=[METRICS[:2]])
        live = self.run_tool("diagnose", *self.cupti, "--out", "r.json", "--", *NCU, "-k", "bfore", "-o", "out",
                             GPU_PROGRAM, "before", "once")
        self.assertEqual(self.run_tool("report", "r.json"), live)

    def test_an_interrupt_keeps_what_was_proved(self):
        self.plant(fail_together=[["Nvlink"]])
        self.write("app", "#!/bin/sh\necho >>runs\n[ $(wc -l <runs) -lt 3 ] || { touch waiting; sleep 60; }\n", executable=True)
        process = self.start("diagnose", "--json", *self.cupti, "--", "ncu", "-k", "shfit", "--set", "full", "./app")
        self.wait_until((self.folder / "waiting").exists)
        process.send_signal(signal.SIGINT)
        report = validated(process.communicate()[0])
        self.assertEqual((report["stopped_by"], report["findings"][0]["options"]), ("interrupted", ["-k shfit"]))

    def test_a_large_input_that_has_changed_is_not_taken_for_the_old_one(self):
        command = ("check", "--metrics", "a", "--run", "true", "--stdin", "input", "--journal", "run")
        os.truncate(self.write("input", "old"), 70 << 20)
        self.run_tool(*command)
        os.truncate(self.write("input", "new"), 71 << 20)
        self.refused(*command, saying="another")


class Data(Mending):
    def test_holes_in_the_table_are_a_loss(self):
        report = self.json_of("diagnose", *self.cupti, "--metrics", TEN, "--collect", "data.csv", "--",
                              GPU_PROGRAM, "once", "tuned=1xrun", status=1)
        self.assertNotEqual(report["remedies"][0]["losses"], [])
        self.assertIn("not complete", self.errors)

    def test_a_second_run_that_fails_does_not_cost_the_first(self):
        self.write("fresh", f"#!/bin/sh\nmkdir results && exec {GPU_PROGRAM} a=1x600 b=2 _exit\n", executable=True)
        table = self.table_of(*self.cupti, "--metrics", INSTRUCTIONS, "--", "./fresh", status=None)
        self.assertGreaterEqual(len(table["launches"]), 512)

    def test_two_groups_never_share_a_gpu(self):
        self.use_faulty_gpu(chips="GH100 " * 4)
        self.write("app", '#!/bin/sh\nmkdir "busy$CUDA_VISIBLE_DEVICES" || touch shared\n'
                          f'{GPU_PROGRAM} a\nsleep 0.2\nrmdir "busy$CUDA_VISIBLE_DEVICES"\n', executable=True)
        table = self.table_of(*self.cupti, "--metrics", TEN, "--replay", "application", "--device", "0,1,2,3", "--", "./app")
        self.assertEqual((len(table["launches"]), (self.folder / "shared").exists()), (1, False))

    def test_collect_to_standard_output_writes_no_file(self):
        self.write("app", f"#!/bin/sh\nls >{self.temporary}/seen\nexec {GPU_PROGRAM} a\n", executable=True)
        self.table_of(*self.cupti, "--metrics", INSTRUCTIONS, "--", "./app")
        self.assertNotIn("journal", self.read("tmp/seen"))


class Runs(Mending):
    def runs_of(self, *options):
        self.write("starts", "")
        self.write("parent", '#!/bin/sh\necho >>starts\n"$@"\n', executable=True)
        text = self.run_tool("diagnose", *self.cupti, "--collect", "data.csv", "--", *options, "./parent", GPU_PROGRAM,
                             "push:step", "big_gemm", "pop", "after", status=None)
        runs = len(self.read("starts"))
        said = int(re.match(r"(\d+) runs? of your program", text.splitlines()[-1])[1])
        self.assertGreaterEqual(said, runs)
        self.assertNotEqual(rows_of(self.read("data.csv")), [])
        (self.folder / "data.csv").unlink()
        return said

    def test_a_single_fault_takes_three_runs_and_leaves_the_users_report(self):
        for number, fault in enumerate((["-k", "gemm"], ["-s", "50"], ["--profile-from-start", "off"],
                                        ["--nvtx", "--nvtx-include", "step"], ["--metrics", "nvlrx__bytes.sum"])):
            with self.subTest(fault):
                self.assertLessEqual(self.runs_of(*NCU, *fault, "-o", f"prof{number}"), 3)
                self.assertEqual(self.read(f"prof{number}.ncu-rep"), "report")

    def test_a_kernel_that_breaks_takes_seven(self):
        for kernel in ("once", "exchangex2"):
            report = self.json_of("diagnose", *self.cupti, "--collect", "data.csv", "--", *NCU, GPU_PROGRAM, "a", kernel, "b",
                                  status=None)
            self.assertLessEqual(sum(probe.get("program_runs", 0) for probe in report["probes"]["log"]), 7)

    def test_a_refusal_takes_two(self):
        for fault in (["--cache-contrl", "none"], ["--page", "all"]):
            with self.subTest(fault):
                self.assertLessEqual(self.runs_of(*NCU, *fault), 2)


class PastedCommands(Mending):
    """A sample of what tests/mending generates, with real processes and a real shell."""

    def test_each_tested_command_gets_all_but_its_stated_losses(self):
        for seed in range(8):
            with self.subTest(seed=seed):
                self.check_case(random.Random(seed))

    def check_case(self, chance):
        def sometimes(*words):
            return list(words) if chance.random() < 0.4 else []

        metrics = chance.sample(METRICS, 2) + sometimes("nvlrx__bytes.sum") + sometimes("lts__bytes.sum")
        self.plant(fail_together=sometimes(chance.sample(metrics, 2)), values_tell_the_launch=True)
        launches = ["first", *sometimes("once"), *sometimes("exchange"), "last"] * 3
        skip, count = chance.randrange(3), chance.randrange(3, 9)
        options = ["-s", str(skip), "-c", str(count), *sometimes("--cache-contrl", "none")]
        report = self.json_of("diagnose", *self.cupti, "--", "ncu", "--csv", "--page", "raw", "--metrics", ",".join(metrics),
                              *options, GPU_PROGRAM, *launches)
        self.assertEqual(bool(report["remedies"]), bool(report["findings"]))
        for remedy in report["remedies"]:
            got = set()
            for command in remedy.get("runs", [remedy["command"]]):
                got |= self.values_from(command, metrics)
            missing = remedy["missing"]
            self.assertEqual(got, {(number, metric) for number, kernel in list(enumerate(launches, 1))[skip:skip + count]
                                   for metric in metrics
                                   if kernel not in missing["kernels"] and metric not in missing["metrics"]}, remedy)

    def values_from(self, command, metrics):
        """Pastes it into a shell, and gives each launch and metric that has a value."""
        output = self.shell(shlex.join(command))
        self.assertNotIn("==ERROR==", output)
        rows = rows_of("".join(line for line in output.splitlines(True) if line.startswith('"')))[1:]
        return {(int(row[metric].split(",")[0]), metric) for row in rows for metric in metrics if row.get(metric)}
