"""Slips, scripts, environments and the frameworks' own profilers on a real GPU. Each fix is pasted into a shell."""
import glob
import json
import shlex
import shutil
import sys
from pathlib import Path

from gpu_harness import built, needs_gpu, needs_module, needs_ncu
from harness import FIXTURES, Case

TOOLKIT = Path(shutil.which("nvcc") or "/usr/bin/nvcc").resolve().parents[1]
NCU = "ncu --clock-control none -o out"


def toolkit_file(name):
    return [path for root in (TOOLKIT, "/usr/local/cuda") for path in glob.glob(f"{root}/**/{name}", recursive=True)][0]


@needs_gpu
class OnGpu(Case):
    def mend(self, command, *options):
        (self.folder / "zoo").unlink(missing_ok=True)
        (self.folder / "zoo").symlink_to(built("zoo"))
        print(f"\n$ {command}\n" + self.run_tool("diagnose", *options, "--out", "r.json", "--", *shlex.split(command)))
        self.report = json.loads(self.read("r.json"))
        self.runs = sum(probe.get("program_runs", 0) for probe in self.report["probes"]["log"])
        self.assertTrue(self.report["remedies"][0]["verified"])
        return shlex.join(self.report["remedies"][0]["command"])

    def use_stub(self):
        (self.folder / "compat").mkdir()
        (self.folder / "compat/libcuda.so.1").symlink_to(toolkit_file("stubs/libcuda.so"))
        self.environment["LD_LIBRARY_PATH"] = f"{self.folder}/compat:{self.environment.get('LD_LIBRARY_PATH', '/opt')}"


@needs_ncu
class Ncu(OnGpu):
    def gives_the_report(self, command, most_runs):
        self.mend(command)
        self.assertLessEqual(self.runs, most_runs)
        self.assertIn("after", self.shell("ncu --import out.ncu-rep"))

    def test_a_space_after_a_comma(self):
        self.gives_the_report(f"{NCU} --metrics dram__bytes.sum, smsp__inst_executed.sum ./zoo plain", 3)

    def test_a_value_for_a_flag(self):
        self.gives_the_report(f"{NCU} --force-overwrite true ./zoo plain", 3)

    def test_a_refused_value(self):
        self.gives_the_report(f"{NCU} --replay-mode kernal ./zoo plain", 3)

    def test_a_script(self):
        self.write("job.sh", f"#!/bin/bash\nMODE=plain\n{NCU} -k aftre ./zoo $MODE\n", executable=True)
        self.gives_the_report("./job.sh", 4)

    def test_a_scripts_working_calls_are_only_recorded(self):
        (self.folder / "zoo").symlink_to(built("zoo"))
        self.write("job.sh", f"set -e\n{NCU} -c 1 ./zoo plain >log\nncu --import out.ncu-rep >text\n"
                   "ncu --metrics dram__bytes.sum -c 1 ./zoo plain | grep dram__ >values\n")
        report = self.json_of("diagnose", "--", "bash", "job.sh")
        self.assertEqual((report["verdict"], [call["state"] for call in report["calls"]]), ("ok", ["worked"] * 2))
        self.assertIn("dram__bytes.sum", self.read("values"))

    def test_a_profiler_that_passes_by_the_shim_is_noticed(self):
        (self.folder / "zoo").symlink_to(built("zoo"))
        self.write("job.sh", f"{shutil.which('ncu')} --clock-control none -k none ./zoo plain >log 2>&1\n")
        report = self.json_of("diagnose", "--", "sh", "job.sh", status=3)
        self.assertEqual([call["state"] for call in report["calls"]], ["not-reached"])

    def test_a_stub(self):
        self.use_stub()
        command = self.mend("ncu --clock-control none --metrics dram__bytes.sum ./zoo plain")
        self.assertIn("dram__bytes.sum", self.shell(command))
        self.assertIn("compat", self.run_tool("doctor", status=1))


class Frameworks(OnGpu):
    def script(self, name):
        return f"{sys.executable} {FIXTURES}/programs/own_profiler.py {name}"

    def use_second_client(self):
        cupti = Path(toolkit_file("libcupti.so")).parent
        self.environment["CUDA_INJECTION64_PATH"] = built(
            "second_client", "-shared", "-Xcompiler", "-fPIC", f"-I{cupti}/../include", f"-L{cupti}", "-lcupti",
            "-Xlinker", f"-rpath={cupti}")

    @needs_module("torch")
    def test_a_stub_under_torch(self):
        self.use_stub()
        self.assertIn("kernels: 1", self.shell(self.mend(self.script("torch"), "--profiler", "torch")))

    @needs_module("torch")
    def test_a_second_client_under_torch(self):
        self.use_second_client()
        self.assertIn("kernels: 1", self.shell(self.mend(self.script("torch"), "--profiler", "torch")))
        self.assertIn("second CUPTI client", self.report["findings"][0]["cause"])
        self.assertEqual(self.report["probes"]["run"], 3)

    @needs_module("jax")
    def test_a_healthy_jax(self):
        self.assertEqual(self.json_of("diagnose", "--profiler", "jax", "--", *self.script("jax").split())["verdict"], "ok")

    @needs_module("triton")
    def test_a_wrong_path_for_proton(self):
        self.environment["TRITON_CUPTI_LIB_PATH"] = "/opt/nowhere"
        self.shell(self.mend(self.script("proton"), "--profiler", "proton"))
        self.assertIn('"count"', self.read("proton.hatchet"))
