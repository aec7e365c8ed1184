"""Each file in tests/transcripts is a shell session: lines that start with "$ ", and what they print.

To accept new output, run `scripts/test --rewrite-transcripts` and read the diff.
"""
import json
import os
import re
import subprocess
import unittest

from harness import BUILD, FIXTURES, HAS_GPU, ROOT, Case, needs_core, validated

FOLDER = ROOT / "tests/transcripts"
# What differs from machine to machine, or from run to run.
UNSTEADY_FIELDS = {"seconds", "machine", "tool_version", "nvperf_path", "process", "origin", "host", "time"}


def steady(value):
    if isinstance(value, dict):
        return {key: steady(each) for key, each in value.items() if key not in UNSTEADY_FIELDS}
    return [steady(each) for each in value] if isinstance(value, list) else value


def outline(value, indent=""):
    """JSON with a line for each item of its long lists."""
    flat = json.dumps(value)
    if len(flat) <= 130 or not isinstance(value, (dict, list)) or len(indent) > 4:
        return flat
    items = ([f'"{key}": {outline(each, indent + "  ")}' for key, each in value.items()] if isinstance(value, dict)
             else [outline(each, indent + "  ") for each in value])
    return flat[0] + "".join(f"\n{indent}  {item}" for item in items) + flat[-1]


@needs_core
@unittest.skipIf(HAS_GPU, "a real GPU would show in them")
class Transcripts(Case):
    maxDiff = None

    def normalised(self, text):
        if text.startswith('{\n "format"'):
            text = outline(steady(validated(text))) + "\n"
        text = re.sub(r"\S*/metric-bisect-\w+\.tmp/\d+", lambda found: found[0][:found[0].index("/")] + "TEMP", text)
        for path, name in ((BUILD, "BUILD"), (FIXTURES, "FIXTURES"), (self.folder, ".")):
            text = text.replace(str(path), name)
        text = re.sub(r"\b\d+(\.\d+)? s\b", "T s", text)
        text = re.sub(r'(CUPTI |"profiler_version": ")1\d\.\d', r"\1V", text)
        return re.sub(r"(process |==)\d+", r"\1PID", text)

    def replay(self, transcript):
        self.use_stand_ins()
        self.environment.update(PATH=f"{BUILD}:{self.environment['PATH']}", FIXTURES=str(FIXTURES), BUILD=str(BUILD),
                                FAKE_CUPTI=str(self.use_faulty_gpu()[1]))
        driver = self.environment.pop("LD_LIBRARY_PATH")
        (self.folder / "site.toml").symlink_to(FOLDER / "site.toml")
        replayed = ""
        for line in transcript.splitlines(keepends=True):
            if line.startswith("# "):
                replayed += line
            elif setting := re.fullmatch(r"\$ export (\w+)='(.*)'\n", line):
                replayed += line
                self.environment[setting[1]] = setting[2]
            elif line.startswith("$ "):
                environment = dict(self.environment, LD_LIBRARY_PATH=driver * ("FAKE_CUPTI" in line))
                result = subprocess.run(["bash", "-c", line[2:]], cwd=self.folder, env=environment, text=True,
                                        capture_output=True, stdin=subprocess.DEVNULL)
                errors = "".join("! " + each for each in self.normalised(result.stderr).splitlines(keepends=True))
                printed = self.normalised(result.stdout).splitlines(keepends=True)
                output = "".join("  " * bool(each.strip()) + each for each in printed)
                replayed += line + output + errors + (f"[exit {result.returncode}]\n" if result.returncode else "")
        return replayed


def add_test(path):
    def test(self):
        replayed = self.replay(path.read_text())
        if os.environ.get("REWRITE_TRANSCRIPTS"):
            path.write_text(replayed)
        self.assertEqual(path.read_text(), replayed)

    setattr(Transcripts, "test_" + path.stem.replace("-", "_"), test)


for each in sorted(FOLDER.glob("*.txt")):
    add_test(each)
