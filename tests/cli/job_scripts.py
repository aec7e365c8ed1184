"""Makes random job scripts round one or more calls of the stand-in ncu. It shares nothing with the product."""
import dataclasses
import random

# It writes down its variables, works on its input, and cleans up as a training script does.
APP = """#!/bin/sh
env >"$WITNESS/$$"
rm -f ./"$RUN_NAME"*.ckpt
case $* in *--data=absent*) echo "error: cannot open the data of $SERVICE_TOKEN" >&2; exit 3 ;; esac
case $* in *--import=missing*) echo "ModuleNotFoundError: No module named 'fast'" >&2; exit 1 ;; esac
[ "$1" = read ] && read -r line
echo "result $1 $line"
echo "warned $1" >&2
"""
# The options, and the program's own argument.
FAULTS = (("-k shfit{n} --metrics dram__bytes.sum", ""), ("--metrics dram__bytez{n}.sum", ""),
          ("--metrics dram__bytes.sum --cache-control off{n}", ""), ("--metrics dram__bytes.sum", "--import=missing{n}"),
          ("--metrics dram__bytes.sum", "--data=absent{n}"))
# What a script does with the place of its profiler.
LOOKUPS = ('ls "$(dirname "$(command -v ncu)")" | grep -v pycache >beside',
           'head -1 "$(dirname "$(readlink -f "$(command -v ncu)")")/scenario.py" >beside',
           "command -v ncu >ncu.path", 'ln -s "$(command -v ncu)" profiler',
           'cp "$(command -v ncu)" .', 'echo "[${BASH_ENV-}]" >start-up')
# It puts a folder in front of PATH for a while.
PATH_EDITS = 'was=$PATH; PATH=/opt/z:$PATH; echo "${PATH%%:*}" >first; PATH=${PATH#/opt/z:}; [ "$PATH" != "$was" ] || touch same'


@dataclasses.dataclass
class Job:
    files: dict[str, str]
    command: list[str]
    secrets: list[str]
    marks_of_faults: dict[str, str]  # by the file that the script makes just before that call
    hides_calls: bool                # behind a PATH of its own, in a language whose changes cannot be followed


class JobMaker:
    def __init__(self, seed: int, toolkit: str) -> None:
        self.chance = random.Random(seed)
        self.language = ("sh", "bash", "make", "python")[seed % 4]
        self.toolkit = toolkit
        self.secrets = [f"madeUp{seed}x{kind}Z9" for kind in "abcd"]
        self.faults: dict[str, str] = {}
        self.has_own_path = self.chance.random() < 0.3

    def call(self, n: int) -> str:
        options, argument = f"-k scale --metrics dram__bytes.sum -c {n}", ""
        if self.chance.random() < 0.55:
            options, argument = (text.format(n=n) for text in self.chance.choice(FAULTS))
            self.faults[f"reached{n}"], = [word for word in [*options.split(), argument] if str(n) in word]
        options += self.chance.choice(["", f" -o report{n}", " -f -o report"])
        secret = self.chance.choice(["", '"$SERVICE_TOKEN"', '"$GITHUB_PAT"', f"https://{self.secrets[2]}@example.invalid/x",
                                     f"-H 'X-Api-Key: {self.secrets[3]}'", f"--user bob:{self.secrets[3]}",
                                     f"--api-keys {self.secrets[2]} {self.secrets[3]}", f"TRAIN.PASSWORD {self.secrets[2]}"])
        # After a new PATH, bash still finds the shim, and a program that it starts does not.
        wrapper = self.chance.choice(["", "", "timeout 60 " * (not self.has_own_path)])
        return f"{wrapper}ncu {options} ./app {{}} {argument} {secret} --sort-key length --max-length 5 --no-password config"

    def step(self, n: int) -> str:
        call = self.call(n)
        plain, reading = call.format(n), call.format("read")
        shapes = [f"{plain} >out{n} 2>&1; echo $? >status{n}",
                  f"{plain} 2>errors{n} | grep result | tr a-z A-Z >out{n}",
                  f"{{ echo before; {plain}; echo after; }} >>all 2>>errors",
                  f"printf 'one\\ntwo\\n' | {{ {reading}; cat; }} >out{n} 2>&1",
                  f"for size in 1 2; do {plain.replace(' -o report', ' -o r$size-')} >>out{n} || echo failed >>out{n}; done",
                  f"mv config saved; echo small >config; {plain} >/dev/null || true; mv saved config",
                  f"said=$({plain} 2>&1) || true; echo \"$said\" >out{n}",
                  f"{plain} >out{n} & wait $!"]
        if self.language != "make":
            shapes.append(f"{reading} >out{n} <<END\nfrom a document\nEND")
        return f"touch reached{n}; {self.chance.choice(shapes)}"

    def make(self) -> Job:
        steps = [self.step(n) for n in range(1, self.chance.randint(1, 3) + 1)]
        steps.insert(0, self.chance.choice([*LOOKUPS, PATH_EDITS]))
        steps.append(self.chance.choice(["echo done >last", 'echo "upload refused for $GITHUB_PAT" >&2; exit 1']))
        stops, has_own_path = self.chance.random() < 0.4, self.has_own_path
        token, pat = self.secrets[:2]
        if self.language == "make":
            lines = [f"export SERVICE_TOKEN = {token}", f"export GITHUB_PAT := {pat}",
                     *[f"export PATH := {self.toolkit}:$(PATH)"] * has_own_path, "all:",
                     *("\t" + "-" * (not stops) + step.replace("$", "$$") for step in steps)]
            name, command = "Makefile", ["make", "-s"]
        elif self.language == "python":
            lines = ["import os, subprocess", f"os.environ.update(SERVICE_TOKEN='{token}', GITHUB_PAT='{pat}')",
                     *[f"os.environ['PATH'] = '{self.toolkit}:' + os.environ['PATH']"] * has_own_path, "try:",
                     *(f"    subprocess.run({step!r}, shell=True, check={stops})" for step in steps),
                     "finally:", "    open('cleaned', 'w').close()"]
            name, command = "job.py", ["python3", "job.py"]
        else:
            lines = [f"export SERVICE_TOKEN={token}", f"GITHUB_PAT={pat}", "trap 'echo $? >cleaned' EXIT", *["set -e"] * stops,
                     *[f"export PATH={self.toolkit}:$PATH"] * has_own_path, *steps]
            name, command = "job.sh", [self.language, "job.sh"]
        files = {name: "\n".join(lines) + "\n", "app": APP, "config": "mine\n", "best.ckpt": "precious\n"}
        return Job(files, command, self.secrets, self.faults, has_own_path and self.language != "bash")
