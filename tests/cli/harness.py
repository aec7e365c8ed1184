"""Runs the real program as a user would, each test in a folder of its own."""
import csv
import functools
import importlib.util
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("METRIC_BISECT_BUILD", ROOT / "build"))
PROGRAM = str(BUILD / "metric-bisect")
FIXTURES = ROOT / "fixtures"
CAPTURES = FIXTURES / "captures"
H200_IMAGE = FIXTURES / "h200-counter-availability.bin"
HAS_CORE = (BUILD / "metric-bisect-worker").exists()
IS_SANITIZED = bool(os.environ.get("METRIC_BISECT_SANITIZE"))
HAS_GPU = bool(shutil.which("nvidia-smi")) and subprocess.run(["nvidia-smi"], capture_output=True).returncode == 0
needs_core = unittest.skipUnless(HAS_CORE, "built without CUPTI")
needs_slurm = unittest.skipUnless(
    os.geteuid() == 0 and all(shutil.which(name) for name in ("slurmctld", "slurmd", "munged", "ip"))
    and os.system("unshare --net --uts --pid --mount-proc --kill-child true 2>/dev/null") == 0, "no Slurm, or not root")

# Fails when it is given both b and e, and logs each call.
PAIR = "echo {metrics} >>calls; case ,{metrics}, in *,b,*e,*) exit 1;; esac"
LETTERS = "a,b,c,d,e,f,g,h"
INSTRUCTIONS = "smsp__inst_executed.sum"
TIME = "gpu__time_duration.sum"
# Three passes on GH100. The hit rate takes two by itself.
TEN = (f"{INSTRUCTIONS},dram__bytes_read.sum,dram__bytes_write.sum,lts__t_bytes.sum,l1tex__t_bytes.sum,"
       "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum,sm__cycles_elapsed.avg,lts__t_sectors_op_read.sum,"
       "lts__t_sectors_op_write.sum,lts__t_sector_hit_rate.pct")


def closed(schema):
    """The schemas allow more fields, for later releases. This release must describe all of its own."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if "properties" in schema:
            schema["additionalProperties"] = False
    return schema


@functools.cache
def validator_of(kind):
    import jsonschema
    schema = closed(json.loads((ROOT / f"schemas/{kind}.schema.json").read_text()))
    validator = jsonschema.validators.validator_for(schema)
    validator.check_schema(schema)
    return validator(schema)


def validated(text):
    document = json.loads(text)
    # The GPU tests may run on a machine that has only the built program.
    if not HAS_GPU or importlib.util.find_spec("jsonschema"):
        validator_of(document["format"].split("/")[1]).validate(document)
    return document


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def kernel_names(rows):
    return [row["kernel"].split("(")[0] for row in rows]


def group_sizes(report):
    return [len(group["metrics"]) for group in report["plan"]["groups"]]


def excluded(report):
    return sorted(each["metric"] for each in report["plan"]["excluded"])


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def blocks_in(page, mark):
    return re.findall(rf"(?ms)^```{mark}\n(.*?)^```", page.read_text())


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="metric-bisect-test-"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir()
        self.environment = dict(os.environ, TMPDIR=str(self.temporary), XDG_CONFIG_HOME=str(self.folder / "config"))

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        return subprocess.Popen([PROGRAM, *map(str, arguments)], cwd=self.folder, env=self.environment, **options)

    def run_tool(self, *arguments, status=0, stdin="", **options):
        process = self.start(*arguments, stdin=subprocess.PIPE, **options)
        output, self.errors = process.communicate(stdin)
        self.status = process.returncode
        # With no status, it may or may not have missed data.
        self.assertIn(process.returncode, (0, 1) if status is None else (status,), f"{(output or '')[:3000]}\n{self.errors}")
        return output

    def json_of(self, command, *arguments, **options):
        return validated(self.run_tool(command, "--json", *arguments, **options))

    def table_of(self, *arguments, **options):
        """`collect` writes nothing where it has no row."""
        output = self.run_tool("collect", "--json", *arguments, **options)
        return validated(output) if output else {"launches": []}

    def refused(self, *arguments, saying, **options):
        self.run_tool(*arguments, status=2, **options)
        self.assertIn(saying, self.errors)

    def shell(self, command):
        result = subprocess.run(["bash", "-ec", command], cwd=self.folder, env=self.environment, text=True,
                                capture_output=True)
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
        return result.stdout

    def write(self, name, content, executable=False):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if executable:
            path.chmod(0o755)
        return path

    def read(self, name):
        return (self.folder / name).read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never happened")
            time.sleep(0.02)

    def use_stand_ins(self, **scenario):
        # The python3 on PATH may be a version manager's, which is slow to start.
        (self.folder / "python").mkdir(exist_ok=True)
        if not (self.folder / "python/python3").exists():
            (self.folder / "python/python3").symlink_to(shutil.which("python3", path=os.defpath) or sys.executable)
        self.environment["PATH"] = f"{FIXTURES / 'stand-ins'}:{self.folder / 'python'}:{os.environ['PATH']}"
        self.environment["STAND_IN"] = json.dumps(scenario)
        self.environment["STAND_IN_CALLS"] = str(self.folder / "stand-in-calls")

    def profiling_calls(self):
        calls = [json.loads(line) for line in self.read("stand-in-calls").splitlines()]
        return [call for call in calls if "--log-file" in call["words"]]

    def use_faulty_gpu(self, **settings):
        """Returns the options that choose it."""
        (self.folder / "driver").mkdir(exist_ok=True)
        if not (self.folder / "driver/libcuda.so.1").exists():
            (self.folder / "driver/libcuda.so.1").symlink_to(BUILD / "faulty-gpu/libcupti.so.99")
        self.environment.update(LD_LIBRARY_PATH=str(self.folder / "driver"), FAULTY_LOG=str(self.folder / "gpu.log"))
        self.environment.update({f"FAULTY_{name.upper()}": value for name, value in settings.items()})
        return ["--cupti", BUILD / "faulty-gpu"]
