"""What stands round a profiler's options: slips in typing, and the environment."""
import os
import shlex
import sys
import unittest

from harness import BUILD, FIXTURES, INSTRUCTIONS, Case, needs_core

APP = BUILD / "gpu-program"
REAL_NCU = os.environ.get("REAL_NCU")


@needs_core
class Surroundings(Case):
    def setUp(self):
        super().setUp()
        self.cupti = self.use_faulty_gpu(chips="GH100")
        self.use_stand_ins()
        (self.folder / "app").symlink_to(APP)
        self.write("runs", "")

    def diagnose(self, command, *options, **more):
        self.report = self.json_of("diagnose", *options, "--", *shlex.split(command), **more)
        self.finding = (self.report["findings"] + [{}])[0]
        self.remedy = (self.report["remedies"] + [{}])[0]
        self.runs = sum(probe.get("program_runs", 0) for probe in self.report["probes"]["log"])
        return shlex.join(self.remedy.get("command", []))

    def mended(self, command, *options, **more):
        """The tested command, which works when it is pasted."""
        mended = self.diagnose(command, *options, **more)
        self.assertTrue(self.remedy.get("verified"), self.report["findings"])
        self.output = self.shell(mended)
        return mended.replace(" --clock-control none", "")


class Slips(Surroundings):
    def test_each_kind_takes_the_fix_and_one_trace(self):
        for typed, meant in (("--metrics dram__bytes.sum, lts__bytes.sum, sm__cycles.sum", None),
                             ("--metrics dram__bytes.sum ,lts__bytes.sum", "--metrics dram__bytes.sum,lts__bytes.sum"),
                             ("--metrics dram__bytes.sum lts__bytes.sum", "--metrics dram__bytes.sum,lts__bytes.sum"),
                             ("--nvtx true -c 1", "--nvtx -c 1"), ("--csv false", ""), ("–set full", "--set full"),
                             ("-set full", "--set full"), ("--set = full", "--set full"), ("--set Full", "--set full"),
                             ("-c 1 ' ' --nvtx", "-c 1 --nvtx"), ("--import-source", "--import-source yes"),
                             ("--section Occupancy Nvlink", "--section Occupancy --section Nvlink"),
                             ("--section speedoflight", "--section SpeedOfLight"),
                             ("--replay-mode Kernel", "--replay-mode kernel"),
                             ("--replay-mode kernal", "--replay-mode kernel"),
                             ("--cache-control off", "--cache-control none")):
            with self.subTest(typed):
                expected = f"ncu {typed.replace(', ', ',') if meant is None else meant} ./app a"
                self.assertEqual(self.mended(f"ncu {typed} ./app a", *self.cupti).split(), expected.split())
                self.assertEqual((self.report["verdict"], self.runs), ("setup", 2))
                self.assertEqual((self.remedy["missing"], self.remedy.get("losses")), ({"metrics": [], "kernels": []}, None))

    def test_the_report_is_where_it_was_asked_for(self):
        self.diagnose("ncu --export report --force-overwrite true ./app a", *self.cupti)
        self.assertEqual((self.finding["options"], self.read("report.ncu-rep")), (["--force-overwrite true"], "report"))
        self.assertIn("takes `true` for the program", self.finding["cause"])

    def test_a_command_with_no_slip_is_left_alone(self):
        self.diagnose("ncu --metrics dram__bytes.sum --nvtx ./app true a__b", *self.cupti)
        self.assertEqual(self.report["verdict"], "ok")

    def test_a_value_that_has_no_neighbour_is_left_out(self):
        for option in ("--page all", "--target-processes-filter regex:A::B"):
            with self.subTest(option):
                self.assertEqual(self.mended(f"ncu {option} ./app a", *self.cupti), "ncu ./app a")
                self.assertEqual((self.report["verdict"], self.finding["options"]), ("setup", [option]))

    def test_an_equals_sign_that_the_profiler_refuses(self):
        self.assertEqual(self.mended("ncu --set=full ./app a", *self.cupti), "ncu --set full ./app a")

    def test_an_option_that_a_rule_names(self):
        self.write("openacc", "#!/bin/sh\n", executable=True)
        self.assertEqual(self.mended("nvprof sh openacc"), "nvprof --openacc-profiling off sh openacc")

    @unittest.skipUnless(REAL_NCU, "set REAL_NCU")
    def test_the_real_profilers_help_gives_the_values(self):
        nsys, = self.folder.joinpath(REAL_NCU).resolve().parents[1].glob("**/target-linux-x64/nsys")
        del self.environment["LD_LIBRARY_PATH"]
        for command, meant in ((f"{REAL_NCU} --replay-mode Application", "--replay-mode application"),
                               (f"{REAL_NCU} --print-units bas", "--print-units base"),
                               (f"{nsys} profile -t osrt -s off", "-s none"), (f"{nsys} profile -t osrt, nvtx", "-t osrt,nvtx"),
                               (f"{nsys} profile -t osrt -f -o out", "-f true")):
            with self.subTest(command):
                self.diagnose(f"{command} sleep 0")
                self.assertIn([f"Use `{meant}`."], [finding.get("fixes") for finding in self.report["findings"]])
        self.diagnose(f"{nsys} profile -t osrt --osrt-file-access true sleep 0")
        self.assertEqual(self.report["target"]["program"], ["sleep", "0"])


class Environment(Surroundings):
    def setUp(self):
        super().setUp()
        self.environment["PRIVATE_SETTING"] = "not-for-reports"
        self.driver = self.environment["LD_LIBRARY_PATH"]

    def tearDown(self):
        self.assertNotIn("not-for-reports", str(self.report))

    def library(self, path, source):
        self.write("source.cpp", f'extern "C" {{ {source} }}')
        self.shell(f"mkdir -p $(dirname {path}); {os.environ.get('CXX', 'c++')} -shared -fPIC source.cpp -o {path}")

    def test_two_folders_of_stubs_go_and_the_drivers_stays(self):
        self.environment["LD_LIBRARY_PATH"] = f"/a/stubs:/opt/needed:/b/stubs:{self.driver}"
        command = "ncu ./app scale shift scale"
        self.assertEqual(self.mended(command, *self.cupti), f"env LD_LIBRARY_PATH=/opt/needed:{self.driver} {command}")
        self.assertEqual(sorted(self.finding["environment"]), ["LD_LIBRARY_PATH=/a/stubs", "LD_LIBRARY_PATH=/b/stubs"])
        self.assertLessEqual(self.runs, 3)

    def test_a_variable_in_the_command_itself(self):
        self.assertEqual(self.mended(f"A=1 LD_LIBRARY_PATH=/stubs:{self.driver} ncu ./app a", *self.cupti),
                         f"env A=1 LD_LIBRARY_PATH={self.driver} ncu ./app a")

    def test_a_stub_that_keeps_cupti_from_opening(self):
        self.library("links/libcuda.so.1", "int cuDriverGetVersion() { return 34; } int cuInit() { return 34; }")
        self.environment["LD_LIBRARY_PATH"] = f"{self.folder}/links:{self.driver}"
        self.assertRegex(self.mended("./app a", *self.cupti, "--metrics", INSTRUCTIONS),
                         f"^env LD_LIBRARY_PATH={self.driver} .*collect")
        self.assertEqual((self.finding["rule"], self.finding["environment"]),
                         ("stub-driver", [f"LD_LIBRARY_PATH={self.folder}/links"]))
        self.assertRegex(self.run_tool("doctor", *self.cupti, status=1), rf"(?s)\(setup\).*env LD_LIBRARY_PATH={self.driver} ")

    def test_the_program_never_runs_without_a_variable_of_the_users(self):
        self.write("picky", '#!/bin/sh\necho "$ODD $CUDA_RESULTS $PYTHONHASHSEED $CUDA_VISIBLE_DEVICES" >>seen\n'
                   'echo cudaErrorInsufficientDriver; exit 1\n', executable=True)
        self.environment.update(ODD="1", CUDA_RESULTS="2", PYTHONHASHSEED="3", CUDA_VISIBLE_DEVICES="0")
        for command, options in (("ncu ./picky", ()), ("./picky ncu ./app a", ()), ("./picky", ("--metrics", INSTRUCTIONS))):
            with self.subTest(command):
                self.diagnose(command, *self.cupti, *options)
                self.assertEqual(set(self.read("seen").splitlines()), {"1 2 3 0"})

    def test_the_folder_of_a_missing_library_is_added(self):
        self.library("tool/lib/libmine.so", "int mine() { return 0; }")
        self.write("main.cpp", 'extern "C" int mine(); int main() { return mine(); }')
        self.shell(f"mkdir tool/bin; {os.environ.get('CXX', 'c++')} main.cpp -Ltool/lib -lmine -o tool/bin/app")
        self.assertEqual(self.mended("ncu tool/bin/app", *self.cupti),
                         f"env LD_LIBRARY_PATH={self.folder}/tool/lib:{self.driver} ncu tool/bin/app")

    def test_what_sudo_has_reset_is_given_back(self):
        self.write("modules/mine.py", "")
        self.write("script.py", "import mine\n")
        self.environment["PYTHONPATH"] = f"{self.folder}/modules"
        text = self.shell(f"env -u PYTHONPATH SUDO_USER=someone {BUILD}/metric-bisect diagnose -- ncu python3 script.py; true")
        self.assertIn(f"env PYTHONPATH={self.folder}/modules ncu", text)
        self.report = text


class Frameworks(Surroundings):
    SCRIPT = f"{sys.executable} {FIXTURES}/programs/own_profiler.py torch"

    def setUp(self):
        super().setUp()
        self.environment["PYTHONPATH"] = str(FIXTURES / "stand-ins/python-packages")

    def test_a_healthy_profiler(self):
        self.diagnose(self.SCRIPT, "--profiler", "torch")
        self.assertEqual((self.report["verdict"], self.report["remedies"], self.runs), ("ok", [], 1))

    def test_a_second_client_with_or_without_a_warning(self):
        for library in ("/opt/tool.so", "/opt/silent.so"):
            with self.subTest(library):
                self.write("imports", "")
                self.environment["CUDA_INJECTION64_PATH"] = library
                self.assertEqual(self.mended(self.SCRIPT, "--profiler", "torch"), f"env -u CUDA_INJECTION64_PATH {self.SCRIPT}")
                self.assertIn(f"{library} into the process, as a second CUPTI client", self.finding["cause"])
                self.assertEqual((self.output, self.read("imports").count("own_profiler")), ("kernels: 1\n", 2))
                self.assertEqual(self.report["probes"]["run"], 3)

    def test_a_fix_that_takes_a_library_of_the_programs_away_is_a_loss(self):
        self.write("born/libblas.so", "")
        self.write("app.py", "import os\nassert 'LD_LIBRARY_PATH' not in os.environ, 'cudaErrorInsufficientDriver'\n")
        self.environment["LD_LIBRARY_PATH"] = f"{self.folder}/born"
        self.mended(f"{sys.executable} app.py", "--profiler", "torch")
        self.assertIn("may run other code", str(self.remedy["losses"]))

    def test_another_variable_is_varied_on_the_control_alone(self):
        self.write("site/sitecustomize.py",
                   "import os, sys\nif 'ODD' in os.environ: print('cudaErrorInsufficientDriver', flush=True); os._exit(1)")
        self.environment.update(ODD="1", PYTHONPATH=f"{self.folder}/site:{self.environment['PYTHONPATH']}")
        self.diagnose(self.SCRIPT, "--profiler", "torch")
        self.assertEqual((self.finding["environment"], self.remedy["verified"]), (["ODD=1"], False))
        self.assertNotIn("own_profiler", self.read("imports"))

    def test_a_stub(self):
        self.environment["LD_LIBRARY_PATH"] = "/usr/local/cuda/lib64/stubs"
        self.assertEqual(self.mended(self.SCRIPT, "--profiler", "torch"), f"env -u LD_LIBRARY_PATH {self.SCRIPT}")

    def test_a_failure_that_does_not_come_again_blames_no_variable(self):
        self.write("lose-events-once", "")
        self.environment["CUDA_CACHE_DISABLE"] = "1"
        self.diagnose(self.SCRIPT, "--profiler", "torch")
        self.assertEqual((self.report["verdict"], self.report["findings"]), ("ok", []))
        self.assertIn("failed once", " ".join(self.report["notes"]))

    def test_a_python_that_lacks_the_profiler_is_no_fault_of_the_script(self):
        self.diagnose(self.SCRIPT, "--profiler", "jax")
        self.assertEqual(self.report["verdict"], "setup")

    def test_a_script_that_fails_by_itself_is_not_ok(self):
        self.diagnose(f"{sys.executable} -c 'raise ValueError(1)'", "--profiler", "torch")
        self.assertEqual((self.report["verdict"], self.runs), ("application", 1))

    def test_any_diagnosis_names_the_command(self):
        self.environment["CUDA_INJECTION64_PATH"] = "/opt/tool.so"
        self.diagnose(f"ncu {self.SCRIPT}", *self.cupti)
        self.assertEqual(self.report["verdict"], "busy")
        self.assertIn(f"diagnose --profiler torch -- {self.SCRIPT}", " ".join(self.report["notes"]))
        self.refused("collect", "--profiler", "torch", "--", "python3", saying="only for `diagnose`")
