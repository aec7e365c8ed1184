#!/usr/bin/env python3
"""The collector's speed on a real GPU, beside ncu's. It needs nvcc and ncu, and PyTorch for `training`.

Usage: bench/launch_cost.py [launches] [sampled] [training]
"""
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = str(Path(os.environ.get("METRIC_BISECT_BUILD", ROOT / "build")) / "metric-bisect")
ONE_PASS = "smsp__inst_executed.sum,dram__bytes_read.sum,gpu__time_duration.sum"
TEN = ("smsp__inst_executed.sum,dram__bytes_read.sum,dram__bytes_write.sum,lts__t_bytes.sum,l1tex__t_bytes.sum,"
       "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum,sm__cycles_elapsed.avg,lts__t_sectors_op_read.sum,"
       "lts__t_sectors_op_write.sum,lts__t_sector_hit_rate.pct")
NCU = ["ncu", "--clock-control", "none", "--cache-control", "none", "--csv"]


def seconds_for(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=600)
    return time.monotonic() - start


def collect(metrics: str, *options: str) -> list[str]:
    return [PROGRAM, "collect", "--metrics", metrics, "--out", "table.csv", *options, "--"]


def milliseconds_per_launch(profiler: list[str], zoo: str, launches: int) -> float:
    """The difference between a long run and a shorter one, so that nothing counts which is paid only once."""
    short, long = (seconds_for([*profiler, zoo, "many", str(count)]) for count in (launches // 2, launches * 3 // 2))
    return 1000 * (long - short) / launches


def launches(zoo: str) -> None:
    print("| metrics | collect | ncu, kernel replay | ncu, application replay | ncu's better over ours |\n|---|---|---|---|---|")
    for name, metrics in (("one pass", ONE_PASS), ("ten", TEN)):
        ours = milliseconds_per_launch(collect(metrics, "--replay", "application"), zoo, 8000)
        theirs = [milliseconds_per_launch([*NCU, "--replay-mode", replay, "--metrics", metrics], zoo, 80)
                  for replay in ("kernel", "application")]
        print(f"| {name} | {ours:.2f} ms | {theirs[0]:.1f} ms | {theirs[1]:.1f} ms | {min(theirs) / ours:.1f} |", flush=True)


def sampled(zoo: str) -> None:
    program = [zoo, "many", "100000"]
    alone = seconds_for(program)
    one, three = (seconds_for([*collect(metrics, "--per-kernel", "1", "--replay", "application"), *program])
                  for metrics in (ONE_PASS, TEN))
    print(f"100,000 launches: {alone:.1f} s alone; with --per-kernel 1, {one:.1f} s for one run and {three:.1f} s for three")


def training(_zoo: str) -> None:
    script = [sys.executable, str(ROOT / "fixtures/programs/step.py"), "40"]
    seconds_for(script)
    alone = seconds_for(script)
    diagnosis = seconds_for([PROGRAM, "diagnose", "--metrics", TEN, "--out", "report.json", "--", *script])
    subprocess.run([PROGRAM, "report", "report.json"], check=True)
    rotation = seconds_for([*collect(TEN, "--replay", "rotate"), *script])
    print(f"step.py 40: {alone:.1f} s alone, {diagnosis:.1f} s to diagnose, {rotation:.1f} s with --replay rotate")


def main() -> None:
    parts = {"launches": launches, "sampled": sampled, "training": training}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        zoo = f"{os.environ.get('GPU_PROGRAMS', folder)}/zoo"
        if not os.path.exists(zoo):
            source = str(ROOT / "fixtures/programs/zoo.cu")
            subprocess.run(["nvcc", "-std=c++20", "-arch=native", source, "-o", zoo, "-ldl"], check=True)
        for name in sys.argv[1:] or parts:
            parts[name](zoo)


main()
