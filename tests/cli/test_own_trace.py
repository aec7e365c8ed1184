"""What our own trace runs and shows, where it stands beside another profiler."""
import json

from collector_harness import APP, WithSteps
from harness import FIXTURES, H200_IMAGE, rows_of


class BesideAnotherProfiler(WithSteps):
    def plant(self, **scenario):
        self.use_stand_ins(**scenario)
        self.cupti = self.use_faulty_gpu(chips="GH100", image=str(H200_IMAGE))

    def diagnose(self, *words, status=0):
        self.run_tool("diagnose", *self.cupti, "--out", "r.json", *words, status=status)
        return json.loads(self.read("r.json"))

    def kernels_in_timeline(self):
        return [event["name"] for event in json.loads(self.read("t.json"))["traceEvents"] if event.get("cat") == "kernel"]

    def test_every_run_has_the_variables_that_nsys_sets(self):
        self.plant(empty_report=True)
        self.write("app", f'#!/bin/sh\necho "DRY=$DRY" >>seen\nexec {APP} ${{KERNEL:-other}}\n', executable=True)
        for wrapper in ((), ("env", "A=1", "nice")):
            report = self.diagnose("--timeline", "t.json", "--", *wrapper, *"nsys profile -e DRY=1,KERNEL=k ./app".split())
            self.run_tool(*report["remedies"][0]["command"][1:])
            self.assertEqual((set(self.read("seen").split()), self.kernels_in_timeline()), ({"DRY=1"}, ["k"]))
            self.assertNotIn("was not run", " ".join(report.get("notes", [])))

    def test_the_table_follows_the_capture_range(self):
        self.plant()
        for options, status, kernels in (("-c cudaProfilerApi", 0, "bc"), ("-c nvtx -p step", 0, "c"),
                                         ("-c nvtx -p stpe", 1, "c")):
            with self.subTest(options):
                report = self.diagnose("--collect", "d.csv", "--", "nsys", "profile", *options.split(), APP,
                                       *"a start b push:step c pop stop d".split(), status=status)
                table, = (name for name in report["files"] if name.endswith(".csv"))
                self.assertEqual("".join(row["kernel"] for row in rows_of(self.read(table))), kernels)

    def test_a_range_in_any_domain_is_no_wrong_name(self):
        self.plant()
        report = self.diagnose("--", *f"nsys profile -c nvtx -p step@* {APP} a push:step b pop".split())
        self.assertIn("step@*", report["remedies"][0]["command"])
        self.assertNotIn("No NVTX range", json.dumps(report))

    def test_a_scripts_empty_report_is_no_success(self):
        self.plant(empty_report=True)
        self.write("job", f"nsys profile -o out {APP} a\n")
        self.assertEqual(self.diagnose("--", "sh", "job")["verdict"], "no-kernels")
        self.write("job", "nsys profile -o other true\n")
        self.assertEqual(self.diagnose("--", "sh", "job")["verdict"], "ok")

    def test_times_in_place_of_counters_are_of_the_launches_that_ncu_counts(self):
        self.plant(always="ERR_NVGPUCTRPERM - The user does not have permission")
        self.write("app", f"#!/bin/sh\n{APP} a b; {APP} c; {APP} d e\n", executable=True)
        self.diagnose("--collect", "d.csv", "--", *"ncu -s 1 -c 3 ./app".split(), status=1)
        self.assertEqual([row["kernel"] for row in rows_of(self.read("d.csv"))], ["b", "c", "d"])

    def test_a_trace_that_lacks_launches_is_not_made_again_for_a_command_with_no_filter(self):
        self.plant(always="ERR_NVGPUCTRPERM - The user does not have permission")
        report = self.diagnose("--collect", "d.csv", "--", "ncu", APP, "a", "sync", "b", "_exit", status=1)
        self.assertEqual([probe["stage"] for probe in report["probes"]["log"]].count("trace"), 1)

    def test_a_timeline_and_a_json_table_hold_no_secret(self):
        self.plant()
        self.environment["HF_TOKEN"] = "madeUp1x"
        self.write("app", f'#!/bin/sh\n{APP} push:$HF_TOKEN a pop; echo "Error: $HF_TOKEN and $2 failed"; exit 3\n',
                   executable=True)
        self.run_tool("collect", *self.cupti, *"--timeline t.json --out d.json -- ./app --password madeUp2x".split(), status=1)
        for name in ("t.json", "d.json"):
            self.assertIn("Error: MASKED and MASKED failed", self.read(name))
            self.assertNotIn("madeUp", self.read(name))

    def test_a_fix_that_takes_out_another_client_keeps_the_collector(self):
        self.plant()
        self.environment.update(PYTHONPATH=str(FIXTURES / "stand-ins/python-packages"), CUDA_INJECTION64_PATH="/opt/tool.so")
        self.write("train.py", f"import os, torch\nwith torch.profiler.profile(activities=['cuda']):\n    os.system('{APP} a b')")
        self.diagnose("--profiler", "torch", "--timeline", "t.json", "--", "python3", "train.py")
        self.assertEqual(self.kernels_in_timeline(), ["a", "b"])

    def test_a_timeline_has_the_sample(self):
        self.plant()
        self.run_tool("collect", *self.cupti, "--timeline", "t.json", "--per-kernel", 1, "--", APP, "ax3", "copy:5", "b")
        self.assertEqual(self.kernels_in_timeline(), ["a", "b"])
        self.assertIn("timeline of 2 launches", self.errors)

    def test_a_launch_has_one_row_though_nvprof_gives_no_grid(self):
        self.plant(kernels=["gemm", "norm"], breaks="gemm", breaks_in_any_replay=True)
        report = self.diagnose("--collect", "d.csv", "--", "nvprof", "-m", "ipc", APP, "gemm", "norm", status=1)
        rows = rows_of(self.read(report["files"][-1]))
        self.assertEqual([(row["kernel"][:4], bool(row["duration"]), bool(row["ipc"])) for row in rows],
                         [("gemm", True, False), ("norm", True, True)])

    def test_a_call_that_worked_leaves_no_second_report(self):
        self.plant()
        self.diagnose("--timeline", "t.json", "--", "bash", "-c", f"nsys profile -o mine {APP} a")
        self.assertEqual([path.name for path in self.folder.glob("*.nsys-rep")], ["mine.nsys-rep"])
