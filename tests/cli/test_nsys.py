"""nsys's faults and their fixes, and our own timeline as the last resort."""
import json
import os
import shlex
import shutil
import unittest
from pathlib import Path

from collector_harness import APP, WithSteps
from harness import BUILD, FIXTURES, H200_IMAGE, needs_core, rows_of, validated

REAL_NCU = os.environ.get("REAL_NCU")


@needs_core
class Diagnosed(WithSteps):
    def diagnose(self, command, *options, status=0):
        self.write("runs", "")
        self.text = self.run_tool("diagnose", *self.cupti, *options, "--out", "r.json", "--", *shlex.split(command),
                                  status=status)
        self.report = validated(self.read("r.json"))
        self.assertNotRegex(self.text + self.errors, "(?i)metric(?!-bisect)")
        remedies = self.report.get("remedies", [])
        self.assertTrue(all(remedy["verified"] for remedy in remedies))
        self.fix = shlex.join(remedies[0]["command"]) if remedies else ""
        return self.report["verdict"]

    def kernels_in_timeline(self, name="t.json"):
        return [event["name"] for event in json.loads(self.read(name))["traceEvents"] if event.get("cat") == "kernel"]


class OnStandIns(Diagnosed):
    def plant(self, **scenario):
        self.use_stand_ins(**scenario)
        self.cupti = self.use_faulty_gpu(chips="GH100", image=str(H200_IMAGE))

    def install_nsys(self, folder, *libraries):
        shutil.copytree(FIXTURES / "stand-ins", self.folder / folder, ignore=shutil.ignore_patterns("gpu", "python-packages"))
        for version in libraries:
            self.write(f"{folder}/libcupti.so.{version}", "")
        return self.folder / folder / "nsys"

    def test_a_command_that_works_leaves_its_report_and_the_files_from_one_trace(self):
        self.plant()
        self.assertEqual(self.diagnose(f"nsys profile {APP} a b", "--collect", "d.csv", "--timeline", "t.json"), "ok")
        self.assertEqual((self.report["files"], self.runs()), (["report1.nsys-rep", "d.csv", "t.json"], 2))
        self.assertEqual(([row["kernel"] for row in rows_of(self.read("d.csv"))], self.kernels_in_timeline()), (["a", "b"],) * 2)
        self.assertEqual(self.diagnose(f"nsys profile -o report1 {APP} c"), "ok")
        self.assertEqual((self.report["files"], self.read("report1.nsys-rep")), (["report1-2.nsys-rep"], '{"a": 1, "b": 1}'))

    def test_an_empty_report_is_a_failure_and_stats_is_not_its_cause(self):
        self.plant(empty_report=True)
        for option in ("", "--stats=true"):
            with self.subTest(option):
                self.assertEqual(self.diagnose(f"nsys profile -t cuda {option} {APP} a b", "--collect", "d.csv"), "no-kernels")
                self.assertEqual([finding["options"] for finding in self.report["findings"]], [[]])
                self.assertIn("own trace, which saw 2 launches", " ".join(self.text.split()))
                self.assertEqual(len(rows_of(self.read("d.csv"))), 2)
        self.assertIn("no CPU samples", self.report["remedies"][0]["losses"][0])
        self.shell(self.fix + " && gunzip timeline.json.gz")
        self.assertEqual(self.kernels_in_timeline("timeline.json"), ["a", "b"])

    def test_a_program_with_no_kernels_needs_none_in_its_report_and_gives_no_table(self):
        self.plant(kernels=[])
        self.assertEqual(self.diagnose("nsys profile -o a true", "--collect", "d.csv", status=1), "ok")
        self.assertEqual(self.report["files"], ["a.nsys-rep"])

    def test_the_settings_that_worked_for_others(self):
        self.plant(empty_report=True, mended_by="CuptiUseRawGpuTimestamps=false")
        self.environment["NSYS_CONFIG_DIRECTIVES"] = "Mine=1"
        self.assertEqual(self.diagnose(f"nsys profile -o a {APP} k"), "no-kernels")
        self.assertIn("NSYS_CONFIG_DIRECTIVES=CuptiUseRawGpuTimestamps=false;Mine=1", self.fix)
        self.assertEqual(self.read("a.nsys-rep"), '{"k": 1}')

    def test_an_older_cupti_of_its_own_gets_a_folder_and_the_others_leave_none(self):
        nsys = self.install_nsys("old", "12.2", "12.3", "12.4")
        self.plant(import_fails=True, mended_by="nsys-cupti-12.3")
        self.assertEqual(self.diagnose(f"{nsys} profile -t cuda {APP} k"), "internal")
        self.assertIn(f"NSYS_CUPTI_LIBRARY_PATH={self.folder}/nsys-cupti-12.3", self.fix)
        self.assertEqual([path.resolve() for path in self.folder.glob("nsys-cupti-*/*")], [nsys.with_name("libcupti.so.12.3")])

    def test_a_recording_is_no_report_and_the_next_nsys_on_the_path_is_tried(self):
        broken = self.install_nsys("broken")
        self.plant(no_importer=str(broken))
        self.environment["PATH"] = f"{broken.parent}:{self.environment['PATH']}"
        self.assertEqual(self.diagnose(f"nsys profile -o a {APP} k"), "setup")
        self.assertTrue(self.fix.startswith(f"{FIXTURES}/stand-ins/nsys profile"), self.fix)
        self.assertEqual(self.report["files"], ["a.nsys-rep"])

    def test_apptainer_shares_our_folder_unless_it_is_told_not_to(self):
        self.plant(kernels=["k"])
        self.write("apptainer", '#!/bin/sh\nshift 3\nexec "$@"\n', executable=True)
        self.assertEqual(self.diagnose(f"./apptainer run --nv a.sif nsys profile {APP} k", "--collect", "d.csv"), "ok")
        self.assertEqual([Path(name).suffix for name in self.report["files"]], [".nsys-rep", ".csv"])
        self.refused("diagnose", "--", "./apptainer", "run", "-C", "a.sif", "nsys", "profile", APP, saying="inside a container")

    def test_graphs_are_whole_by_default(self):
        self.plant()
        self.assertEqual(self.diagnose(f"nsys profile {APP} a branches:b,c graph"), "ok")
        self.assertIn("--cuda-graph-trace node", self.text)
        self.assertEqual(self.diagnose(f"nsys profile {APP} branches:b,c graph"), "no-kernels")
        self.assertIn("--cuda-graph-trace node", self.fix)

    def test_its_other_commands_get_the_matching_one(self):
        self.plant()
        for command, matching in (
                ("nvprof --print-gpu-trace -f -o out ./app 1", "--trace cuda,nvtx --stats true --sample none --output out "
                                                               "--force-overwrite true ./app 1"),
                ("launch --session-new=s -t cuda ./app", "-t cuda ./app"), ("start --session s -o out", "-o out ./app")):
            self.refused("diagnose", "--", "nsys", *command.split(), saying=f"diagnose -- nsys profile {matching}\n")

    def test_a_script_that_crashes_under_its_own_profiler_gets_our_timeline(self):
        self.plant()
        self.environment["PYTHONPATH"] = str(FIXTURES / "stand-ins/python-packages")
        self.write("train.py", f"import os\nif 'METRIC_BISECT_REQUEST' not in os.environ:\n    os.abort()\nos.system('{APP} a')")
        self.assertEqual(self.diagnose("python3 train.py", "--profiler", "torch", "--timeline", "t.json", "--collect", "d.csv"),
                         "crash")
        self.assertIn("collect --timeline", self.fix)
        self.assertIn("no operators", self.report["remedies"][0]["losses"][0])
        self.assertEqual((self.kernels_in_timeline(), self.runs()), (["a"], 1))


@unittest.skipUnless(REAL_NCU, "set REAL_NCU")
class WithTheRealNsys(Diagnosed):
    """It records no kernel without a GPU, and aborts if it finds the stand-in driver."""

    def setUp(self):
        super().setUp()
        self.nsys, = Path(REAL_NCU).resolve().parents[1].glob("**/target-linux-x64/nsys")
        self.cupti = ["--cupti", BUILD / "faulty-gpu"]
        self.environment.update(HOME=str(self.folder), FAULTY_CHIPS="GH100")

    def test_an_empty_report(self):
        self.use_faulty_gpu()
        driver = self.environment.pop("LD_LIBRARY_PATH")
        self.write("app", f'#!/bin/sh\n[ "$NSYS_PROFILING_SESSION_ID" ] || LD_LIBRARY_PATH={driver} {APP} a b\n',
                   executable=True)
        self.assertEqual(self.diagnose(f"{self.nsys} profile -t cuda ./app", "--timeline", "t.json"), "no-kernels")
        self.assertEqual((self.kernels_in_timeline(), list(self.folder.glob("nsys-cupti*"))), (["a", "b"], []))

    def test_a_child_that_is_left_behind(self):
        self.write("app", "#!/bin/sh\nsleep 400 &\n", executable=True)
        # It exits with 1 because it has ended the child.
        self.assertEqual(self.diagnose(f"{self.nsys} profile -t cuda -o a ./app", status=1), "timeout")
        self.assertIn("nothing is lost", self.text)
        self.assertEqual(("--wait=primary" in self.fix, self.report["files"]), (True, ["a.nsys-rep"]))
