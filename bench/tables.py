"""Measures the built program, on the real CUPTI and with no GPU."""
import gzip
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = str(ROOT / "build/metric-bisect")
GH100 = ["--chip", "GH100"]
H200 = [*GH100, "--availability", str(ROOT / "fixtures/h200-counter-availability.bin")]


@dataclass
class Run:
    document: Any
    seconds: float
    megabytes: float  # the main process's own peak, without its children

    def cells(self) -> list[str]:
        return [f"{self.document['probes']['run']:,}", f"{self.seconds:.1f} s", f"{self.megabytes:.0f} MB"]


def measure(*arguments: str) -> Run:
    with tempfile.TemporaryFile() as output:
        start, kilobytes = time.monotonic(), 0
        process = subprocess.Popen([PROGRAM, *arguments, "--json"], stdout=output)
        while process.poll() is None:
            peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            kilobytes = int(peak.group(1)) if peak else kilobytes
            time.sleep(0.005)
        seconds = time.monotonic() - start
        output.seek(0)
        return Run(json.load(output), seconds, kilobytes / 1000)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def names_of(*target: str) -> list[str]:
    return subprocess.check_output([PROGRAM, "list", *target], text=True).split()


def listed(names: list[str], folder: Path) -> list[str]:
    (folder / "list").write_text("\n".join(names))
    return ["--metrics", f"@{folder / 'list'}"]


def passes(target: list[str], names: list[str], folder: Path) -> bool:
    command = [PROGRAM, "check", "--max-probes", "1", *target, *listed(names, folder)]
    return subprocess.run(command, capture_output=True).returncode == 0


def halve(target: list[str], names: list[str], folder: Path) -> int:
    if passes(target, names, folder) or len(names) == 1:
        return 1
    middle = len(names) // 2
    return 1 + halve(target, names[:middle], folder) + halve(target, names[middle:], folder)


def halve_by_unit(target: list[str], folder: Path) -> int:
    """The probes that it takes to find the metrics that fail alone, with no conflict proved."""
    units: dict[str, list[str]] = {}
    for name in names_of(*target):
        units.setdefault(name.split("__")[0].split(".")[-1], []).append(name)
    return sum(halve(target, names, folder) for names in units.values())


def planted(_: Path) -> None:
    subprocess.run([ROOT / "build/planted-bench"], check=True)


def heuristics(folder: Path) -> None:
    reports = []
    for number, target in enumerate([["--chip", chip] for chip in names_of("--chips")] + [H200]):
        path = folder / f"chip-{number}.json"
        if "plan" in measure("diagnose", *target, "--out", str(path)).document:
            reports.append(str(path))
    subprocess.run([str(ROOT / "build/heuristics-bench"), *reports], check=True)


def chips(folder: Path) -> None:
    heading("target", "probes of plain halving by unit", "probes of `diagnose`", "time", "memory")
    for name, target in (("GA100", ["--chip", "GA100"]), ("GH100", GH100), ("GB202", ["--chip", "GB202"]),
                         ("GH100 with the H200's image", H200)):
        row(name, halve_by_unit(target, folder), *measure("diagnose", *target).cells())
    names, start = names_of(*GH100), time.monotonic()
    sample = names[::37]
    for name in sample:
        passes(GH100, [name], folder)
    seconds = (time.monotonic() - start) / len(sample) * len(names)
    print(f"\nA loop of one `check` for each of GH100's metrics takes {seconds:.0f} s (from every 37th).")


def groups(folder: Path) -> None:
    heading("`group --max-passes 1` on GH100", "groups", "probes", "time", "memory")
    names = names_of(*GH100)
    for label, chosen in (("200 random metrics", random.Random(0).sample(names, 200)), ("every metric", names)):
        run = measure("group", *GH100, "--max-passes", "1", *listed(chosen, folder))
        row(label, len(run.document["plan"]["groups"]), *run.cells())
    chosen = random.Random(0).sample(names, 25)
    run = measure("check", "--chip", "T4,A100,H100,L40S,RTX 5090", "--max-passes", "1", *listed(chosen, folder))
    print(f"\n`check --max-passes 1` of 25 random metrics of GH100 on five GPUs takes {run.seconds:.1f} s.")


def scale(folder: Path) -> None:
    heading("names", "target", "probes", "time", "memory")
    everything = names_of(*GH100, "--metrics", "all-suffixes")
    for names in (random.Random(0).sample(everything, 36500), everything):
        pair = " ".join(f"-e {name}" for name in random.Random(0).sample(names, 2))
        command = f"test $(grep -cxF {pair} {{metrics_file}}) != 2"
        for label, target in (("`--run`, a planted pair", ["--run", command]), ("`--chip GH100`", GH100)):
            row(f"{len(names):,}", label, *measure("diagnose", *target, *listed(names, folder)).cells())


def logs(folder: Path) -> None:
    heading("`explain`", "speed", "memory")
    healthy = (ROOT / "fixtures/captures/ncu-text.txt").read_bytes()
    failing = (ROOT / "fixtures/captures/ncu-busy.txt").read_bytes()
    for label, text, megabytes in (("1 GB of ncu's output", healthy, 1000), ("1 GB of ncu's errors", failing, 1000),
                                   ("one line of 100 MB", healthy.replace(b"\n", b" "), 100)):
        block = text * (1_000_000 // len(text) + 1)
        with open(folder / "log", "wb") as log:
            log.writelines(block for _ in range(megabytes))
        run = measure("explain", str(folder / "log"))
        row(label, f"{megabytes / run.seconds:.0f} MB/s", f"{run.megabytes:.0f} MB")
    captures = [path.read_bytes() for path in sorted((ROOT / "fixtures/captures").iterdir()) if path.stat().st_size < 2000]
    (folder / "inbox").mkdir()
    for number in range(10_000):
        text = captures[number % len(captures)]
        (folder / "inbox" / str(number)).write_bytes(gzip.compress(text) if number % 5 == 0 else text)
    run = measure("explain", str(folder / "inbox"))
    row("a folder of 10,000 logs under 2 KB, a fifth of them gzipped", f"{run.seconds:.1f} s", f"{run.megabytes:.0f} MB")


def tables(folder: Path) -> None:
    """100,000 launches of 100 metrics, in the width of ncu's raw page."""
    header, units, launch = [line for line in (ROOT / "fixtures/captures/ncu-raw-a.txt").read_text().splitlines()
                             if line.startswith('"')][:3]
    names = [f"sm__m{number}.sum" for number in range(100)]
    export, table = folder / "export.csv", str(folder / "table.csv")
    with open(export, "w") as file:
        file.write(header + "".join(f',"{name}"' for name in names) + "\n" + units + ',"byte"' * 100 + "\n")
        file.writelines(f'"{number}"{launch[3:]}' + f',"{4_000_000 + number:,}"' * 100 + "\n" for number in range(100_000))
    copy = f"import csv; csv.writer(open({table!r}, 'w')).writerows(csv.reader(open({str(export)!r})))"
    collect = ["collect", "--metrics", ",".join(names), "--out", table, "--run", f": {{metrics}}; cat {export}"]

    heading(f"{export.stat().st_size / 1e6:.0f} MB of CSV", "CPU time", "memory")
    for label, command in (("Python's `csv`, copying it", [sys.executable, "-c", copy]),
                           ("`merge`", [PROGRAM, "merge", str(export), "--out", table]), ("`collect`", [PROGRAM, *collect])):
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        row(label, f"{usage.ru_utime + usage.ru_stime:.1f} s", f"{usage.ru_maxrss / 1000:.0f} MB")


PARTS: dict[str, Callable[[Path], None]] = {
    part.__name__: part for part in (planted, heuristics, chips, groups, scale, logs, tables)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"Name any of these parts, or none for all: {' '.join(PARTS)}")
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(scratch))
