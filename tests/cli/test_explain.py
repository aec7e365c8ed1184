import os
import re
import unittest
from pathlib import Path

from harness import CAPTURES, ROOT, Case

VERDICTS = {
    "ok": "csv-a csv-b raw-a raw-b text torch query-head query-csv-head pmsampling full",
    "bad-metric": "every-cupti-metric inaccessible-metric legacy unknown unknown-csv",
    "setup": "missing nodevice unreadable-home",
    "no-kernels": "nokernels range",
    "busy": "busy",
    "gpu-fault": "crash",
    "replay": "application-replay-mismatch",
}
RULE = "[[rule]]\nid = '{}'\ncategory = 'setup'\npatterns = ['{}']\nmatches = ['tape is jammed']\n"


class Explain(Case):
    def explain(self, log, *options, status=0):
        return self.json_of("explain", *options, "-", stdin=log, status=status)["logs"][0]

    def test_real_captures_however_they_were_saved(self):
        expected = {f"ncu-{name}.txt": verdict for verdict, names in VERDICTS.items() for name in names.split()}
        expected["nvprof-on-hopper.txt"] = "unsupported-gpu"
        for encoding, prefix, ending in (("utf-8", "", "\n"), ("utf-16", "", "\r\n"), ("utf-8", "> [rank0]: \x1b[1m", "\n")):
            for name in expected:
                lines = (CAPTURES / name).read_text().splitlines()
                self.write(name, "".join(prefix + line + ending for line in lines).encode(encoding))
            answer = self.json_of("explain", *expected)
            self.assertEqual({log["path"]: log["verdict"] for log in answer["logs"]}, expected)
            self.assertEqual(answer["counts"]["setup"], 3)

    def test_an_internal_error_is_decoded_as_inference(self):
        log = self.explain("==7== NVPROF is profiling process 7, command: ./app 3\nInternal profiling error 4277:5.\n")
        self.assertEqual((log["verdict"], log["findings"][0]["line"]), ("internal", 2))
        self.assertRegex(log["findings"][0]["cause"], "inference.*CUPTI_ERROR_INVALID_EVENT_ID")
        self.assertRegex(log["next_command"], "diagnose -- nvprof .* ./app 3")

    def test_an_old_name_gets_its_successor(self):
        self.assertIn("sm__warps_active.avg", self.run_tool("explain", CAPTURES / "ncu-legacy.txt"))

    def test_fixes_fit_the_platform(self):
        fixes = self.explain("CUPTI error 35", "--platform", "container")["findings"][0]["fixes"]
        self.assertEqual(["--cap-add" in fix for fix in fixes], [True, False])
        self.assertIn("metric-bisect collect -- ./app", fixes[1])

    def test_the_line_that_says_most_gives_the_verdict(self):
        stray = "Failed to reach the metrics server\n"
        results = "==PROF== Disconnected from process 7\n==PROF== Report: a.ncu-rep\n"
        for log, verdict in (
                (stray + "==WARNING== No kernels were profiled.\n", "no-kernels"),
                (stray + results, "ok"),
                (results + stray, "unknown"),
                (stray + "Generated:\n  a.nsys-rep\n", "unknown"),
                ("Warning: could not pin a thread\nGenerated:\n  a.nsys-rep\n", "ok"),
                ("Warning: could not pin a thread\nwe could not go on\nGenerated:\n  a.nsys-rep\n", "unknown"),
                ("==ERROR== The tape is jammed.\n" + results, "unknown"),
                ("Dropped 512 activity records\n!!!!!!! Segfault encountered !!!!!!!\n", "out-of-memory"),
                ("Warning: `PythonTracer::stop()` was not called.\nSegmentation fault\n", "application"),
                ("Fatal Python error: Segmentation fault\nRuntimeError: a worker died\n", "crash"),
                ("cuptiActivityEnable failed: CUPTI_ERROR_NOT_COMPATIBLE\n", "internal"),
                ("cuptiEventGroupAddEvent failed: CUPTI_ERROR_NOT_COMPATIBLE\n", "metric-conflict"),
                ("Waiting for termination of re-parented processes.\n", "timeout"),
                ("Waiting for termination of re-parented processes.\nGenerated:\n  a.nsys-rep\n", "ok")):
            with self.subTest(log):
                self.assertEqual(self.explain(log, status=int(verdict == "unknown"))["verdict"], verdict)

    def test_the_fix_that_the_log_points_to_comes_first(self):
        nothing = "==WARNING== No kernels were profiled.\n"
        for log, fix in (("==ERROR== File a.ncu-rep already exists. Use -f to overwrite.", "Add -f"),
                         ("==ERROR== It is jammed. Use --rewind 2.5 to free it. Sorry.", ": Use --rewind 2.5 to free it."),
                         ("==ERROR== unrecognised option '--a'. Use --help for further details.", "Check the option"),
                         (nothing, "--devices"),
                         ("$ ncu -f true ./app\n" + nothing, "Take that word out"),
                         ("$ ncu --nvtx --nvtx-include step/ ./app\n" + nothing, "start/end range"),
                         ("No reports were generated", "Leave out --capture-range"),
                         ("Connected to process 7 (/mnt/c/app)\n==ERROR== ERR_NVGPUCTRPERM - no", "[wsl]")):
            with self.subTest(log):
                self.assertIn(fix, self.explain(log, status=None)["findings"][0]["fixes"][0])

    def test_a_crash_of_a_tracer_is_offered_our_timeline(self):
        for sign, program in (("Collecting data...", "./app"), ('File "torch/profiler/profiler.py"', "python3 YOUR_SCRIPT"),
                              ('File "jax/_src/profiler.py"', "python3 YOUR_SCRIPT"), ("libproton.so", "python3 YOUR_SCRIPT")):
            log = self.explain(sign + "\nSegmentation fault (core dumped)\n")
            self.assertEqual(log["next_command"], "metric-bisect collect --timeline timeline.json -- " + program)
            self.assertIn(log["next_command"], log["findings"][0]["fixes"][0])
        self.assertNotIn("--timeline", str(self.explain("==PROF== Connected to process 7\nSegmentation fault\n")))

    def test_an_unknown_error_exits_1_until_a_rule_knows_it(self):
        log = "==ERROR== The tape is jammed."
        self.assertEqual(self.explain(log, status=1)["verdict"], "unknown")
        self.write("config/metric-bisect/rules/mine.toml", RULE.format("tape", "tape is jammed").encode("utf-16"))
        self.assertEqual(self.explain(log)["verdict"], "setup")

    def test_rules_check_finds_an_example_that_does_not_hold(self):
        self.assertEqual(self.json_of("rules", "check")["problems"], [])
        self.write("mine.toml", RULE.format("tape", "paper"))
        self.assertIn("mine.toml:1", self.run_tool("rules", "check", "mine.toml", status=1))

    def test_one_missing_log_does_not_cost_the_others(self):
        self.assertIn("busy", self.run_tool("explain", "missing", CAPTURES / "ncu-busy.txt", status=2))

    @unittest.skipUnless("CUPTI_INCLUDE" in os.environ, "built without CUPTI")
    def test_every_result_code_in_the_headers_is_known(self):
        rules = (ROOT / "rules/cupti.toml").read_text()
        folder = Path(os.environ["CUPTI_INCLUDE"].split(":")[0])
        for header in ("cupti_result.h", "nvperf_common.h"):
            codes = re.findall(r"^\s*((?:CUPTI_ERROR|NVPA_STATUS)_\w+)\s*= (\d+),", (folder / header).read_text(), re.M)
            self.assertGreater(len(codes), 20)
            for name, number in codes:
                self.assertTrue(f'\n{number} = {{ name = "{name}"' in rules, name)

    @unittest.skipUnless("CUPTI_INCLUDE" in os.environ, "built without CUPTI")
    def test_every_successor_is_a_real_metric(self):
        names = set(re.findall(r"\w+__[\w.]+", (ROOT / "rules/successors.toml").read_text()))
        self.assertEqual(len(self.run_tool("list", "--chip", "TU104", "--metrics", ",".join(names)).split()), len(names))
