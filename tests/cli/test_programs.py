"""The user's own command under ncu and nvprof, through stand-ins."""
from harness import FIXTURES, Case, excluded, group_sizes

NVPROF_ALL = ("--", "nvprof", "--metrics", "all")


def controls(report):
    return {probe["control"]: probe["outcome"] for probe in report["probes"]["log"] if "control" in probe}


class Controls(Case):
    def test_a_conflict_on_an_old_gpu_is_no_unsupported_gpu(self):
        self.use_stand_ins(fail_together=[["ipc", "stall_sync"]])
        report = self.json_of("diagnose", *NVPROF_ALL, "true")
        finding = report["findings"][0]
        self.assertEqual((report["verdict"], finding["code"]), ("metric-conflict", "4277:5"))
        self.assertEqual((finding["minimal_set"], group_sizes(report)), (["ipc", "stall_sync"], [15, 1]))
        self.assertEqual(report["probes"]["log"][0]["control"], "your command")
        self.assertEqual(report["kernels"][0], {"name": "scale(float*, int)", "calls": 2, "seconds": 4e-06})

    def test_999_for_everything_is_most_likely_permission(self):
        self.use_stand_ins(always="Error: Internal profiling error 4168:999.")
        report = self.json_of("diagnose", *NVPROF_ALL, "true")
        self.assertEqual(report["verdict"], "permission")
        self.assertRegex(report["findings"][0]["fixes"][0], r"sudo \S*metric-bisect diagnose .* nvprof --metrics all")
        self.assertLess(report["probes"]["run"], 10)

    def test_closed_counters_and_a_failing_program_are_told_apart(self):
        self.use_stand_ins(always="ERR_NVGPUCTRPERM - The user does not have permission to access NVIDIA GPU counters")
        self.assertEqual(self.json_of("diagnose", "--", "ncu", "true")["verdict"], "permission")
        self.use_stand_ins()
        report = self.json_of("diagnose", "--", "ncu", "false")
        self.assertEqual((report["verdict"], controls(report)["program alone"]), ("application", "fail"))

    def test_a_missing_program_or_no_kernels(self):
        self.use_stand_ins(kernels=[])
        self.assertEqual(self.json_of("diagnose", *NVPROF_ALL, "./missing")["verdict"], "setup")
        for profiler in ("ncu", "nvprof"):
            self.assertEqual(self.json_of("diagnose", "--profiler", profiler, "--", "true")["verdict"], "no-kernels")

    def test_replay_names_the_kernel_and_a_way_round(self):
        kernels = ["fill"] * 5 + ["spin"] + ["fill"] * 3
        for profiler in ("ncu", "nvprof"):
            for breaks_from in (1, 2):
                with self.subTest(profiler=profiler, breaks_from=breaks_from):
                    self.use_stand_ins(kernels=kernels, breaks="spin", breaks_from=breaks_from)
                    spec = "regex:^(lts|dram)" if profiler == "ncu" else "all"
                    report = self.json_of("diagnose", "--profiler", profiler, "--metrics", spec, "--", "true")
                    finding = report["findings"][0]
                    self.assertEqual((report["verdict"], finding.get("kernel")), ("replay", "spin"))
                    self.assertEqual("--max-passes 1" in finding["fixes"][0], breaks_from == 2)
                    self.assertIn("application replay", report["remedies"][0]["changes"][0])
                    self.assertNotEqual(finding["breakage"], "must-overlap")

    def test_a_replay_fault_may_lie_in_no_kernel(self):
        self.use_stand_ins(breaks="")
        for profiler in ("ncu", "nvprof"):
            finding = self.json_of("diagnose", "--profiler", profiler, "--", "true")["findings"][0]
            self.assertNotIn("kernel", finding)
            self.assertIn("memset", finding["cause"])


class TypedCommands(Case):
    def test_sets_are_bisected_by_section_and_other_options_stay(self):
        self.use_stand_ins(fail_together=[["Nvlink"]])
        self.write("mine.ncu-rep", "precious")
        self.write("mine.log", "precious")
        report = self.json_of("diagnose", "--", "ncu", "--set", "full", "-f", "-o", "mine", "--log-file=mine.log",
                              "--clock-control", "base", "--cache-control", "none", "echo", "--set")
        self.assertEqual((excluded(report), group_sizes(report)), (["section:Nvlink"], [3]))
        # The command has said that they may be replaced, and the run of the fix has done so.
        self.assertEqual(self.read("mine.ncu-rep"), "report")
        self.assertIn("==PROF==", self.read("mine.log"))
        calls = [" ".join(call["words"]) for call in self.profiling_calls()]
        self.assertIn("--set full", calls[0])
        for call in calls:
            self.assertIn("--clock-control none", call)
            self.assertNotIn("base --cache", call)
        self.assertEqual([call for call in calls if call.endswith("echo --set") and "--cache-control none" not in call], [])

    def test_the_defaults_are_the_list(self):
        self.use_stand_ins(fail_together=[["unified-memory"]])
        self.assertEqual(self.json_of("diagnose", "--", "ncu", "true")["metrics"],
                         ["section:LaunchStats", "section:Occupancy"])
        self.assertEqual(excluded(self.json_of("diagnose", "--", "nvprof", "true")), ["trace:unified-memory"])

    def test_events_and_analyses(self):
        self.use_stand_ins(fail_together=[["pc_sampling"], ["active_warps", "ipc"]])
        report = self.json_of("diagnose", "--", "nvprof", "--analysis-metrics", "-o", "mine.nvprof", "true")
        self.assertEqual(excluded(report), ["analysis:pc_sampling"])
        self.assertEqual(report["files"], ["mine.nvprof"])
        report = self.json_of("diagnose", "--", "nvprof", "-e", "all", "-m", "ipc", "true")
        self.assertEqual(report["findings"][0]["minimal_set"], ["event:active_warps", "ipc"])

    def test_a_clean_exit_with_missing_data_fails(self):
        self.use_stand_ins()
        self.assertEqual(excluded(self.json_of("diagnose", "--", "nvprof", "-m", "ipc,ipx", "true")), ["ipx"])
        report = self.json_of("diagnose", "--", "ncu", "--metrics", "sm__nonsense.sum,sm__bytes,nvlrx__bytes", "true")
        self.assertEqual(excluded(report), ["nvlrx__bytes.sum", "sm__nonsense.sum"])

    def test_a_list_too_long_for_one_argument_goes_in_a_file(self):
        self.use_stand_ins()
        self.write("list", "\n".join(f"sm__bytes.suffix_number_{i}" for i in range(6000)))
        self.assertEqual(self.json_of("check", "--profiler", "ncu", "--metrics", "@list", "--", "true")["verdict"], "ok")

    def test_sudo_is_refused_with_the_line_to_use(self):
        self.run_tool("diagnose", "--first", "--", "sudo", "-E", "ncu", "./my app", status=2)
        self.assertRegex(self.errors, r"sudo -E \S*metric-bisect diagnose --first -- ncu './my app'")

    def test_findings_are_tried_on_another_profiler(self):
        self.use_stand_ins(fail_together=[["ipc"]])
        self.write("newer/nvprof", f'#!/bin/sh\nSTAND_IN={{}} exec {FIXTURES}/stand-ins/nvprof "$@"\n', executable=True)
        report = self.json_of("diagnose", "--profiler-path", "newer/nvprof", *NVPROF_ALL, "true")
        self.assertEqual([each["outcome"] for each in report["findings"][0]["versions"]], ["fail", "pass"])

    def test_a_missing_profiler_is_setup(self):
        self.assertEqual(self.json_of("diagnose", "--", "/nowhere/ncu", "true")["verdict"], "setup")
