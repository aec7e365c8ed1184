"""Random job scripts, each run alone and then under `diagnose`. SCRIPT_SEEDS=FIRST-LAST tries others."""
import json
import os
import re
import shutil
import subprocess

from harness import FIXTURES, PROGRAM, Case, needs_core, validated
from job_scripts import JobMaker

FIRST, LAST = map(int, os.environ.get("SCRIPT_SEEDS", "1-20").split("-"))
# The loader's, the collector's, and those that every shell sets.
MAY_DIFFER = re.compile(r"LD_LIBRARY_PATH|LD_PRELOAD|METRIC_BISECT_\w+|(CUDA|NVTX)_INJECTION64_PATH|_|SHLVL")


@needs_core
class RandomScripts(Case):
    def outcome_of(self, job, *front):
        """The files that a run leaves, and the variables that each run of the program saw."""
        work, witness = self.folder / "work", self.folder / "witness"
        for folder in (work, witness):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        for name, text in job.files.items():
            self.write(f"work/{name}", text, executable=True)
        self.ran = subprocess.run([*front, *job.command], cwd=work, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                  env=dict(self.environment, WITNESS=str(witness), RUN_NAME="trial"))
        files = {path.name: re.sub(r'process \d+|","\d{2,}","', "PID", path.read_text())
                 for path in work.iterdir() if path.suffix != ".ncu-rep"}
        seen = [dict(line.split("=", 1) for line in path.read_text().splitlines() if "=" in line) for path in witness.iterdir()]
        return files, [{name: value for name, value in each.items() if not MAY_DIFFER.fullmatch(name)} for each in seen]

    def check(self, job):
        files_alone, variables_alone = self.outcome_of(job)
        fails_alone = self.ran.returncode != 0
        saved = self.folder / "report.json"
        saved.unlink(missing_ok=True)
        files, variables = self.outcome_of(job, PROGRAM, "diagnose", *map(str, self.cupti), "--out", str(saved), "--")
        self.assertIn(self.ran.returncode, (0, 3), self.ran.stderr)
        self.assertEqual(files, files_alone)

        for each in variables if variables_alone else []:
            # The shim is the one way to see a call, and only a call that meets it can be rid of it again.
            changed = {name for name, _ in set(each.items()) ^ set(variables_alone[0].items())}
            self.assertLessEqual(changed, {"PATH", "BASH_ENV"} if job.hides_calls or shutil.which("sudo") else set())

        report = validated(saved.read_text())
        for secret in job.secrets:
            self.assertNotIn(secret, saved.read_text())
        self.assertEqual(report["target"]["profiler"], "ncu")
        self.assertNotRegex(saved.read_text(), "key MASKED|-MASKED|no-password\\W+MASKED")
        self.assertNotIn("MASKED", self.ran.stdout)
        self.assertNotRegex("\n".join(report.get("notes", [])), r"metric-bisect-\w+\.tmp")

        faults = [mark for file, mark in job.marks_of_faults.items() if file in files]
        self.assertEqual(report["verdict"] == "ok", not (faults or job.hides_calls or fails_alone))
        for call in report["calls"]:
            has_fault = any(mark in call["command"] for mark in faults)
            self.assertEqual(call["state"], "not-reached" if job.hides_calls else "diagnosed" if has_fault else "worked")
        for mark in faults:
            self.assertIn(mark, json.dumps(report["calls"]))
            self.assertIn(mark, self.ran.stdout)

    def test_a_script_does_what_it_does_alone_and_each_failing_call_is_named(self):
        self.cupti = self.use_faulty_gpu(chips="GH100")
        self.use_stand_ins()
        # The home folder is searched for the shim's paths, and may hold the shim's own files.
        self.environment["HOME"] = str(self.temporary)
        for seed in range(FIRST, LAST + 1):
            job = JobMaker(seed, str(FIXTURES / "stand-ins")).make()
            with self.subTest(seed=seed, script=next(iter(job.files.values()))):
                self.check(job)
