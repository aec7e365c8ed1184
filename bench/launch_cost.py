#!/usr/bin/env python3
"""The collector's speed on a real GPU, beside ncu's. It needs nvcc and ncu, and PyTorch and timm for `overview` and `training`.

Usage: bench/launch_cost.py [trace] [timeline] [start] [overview] [launches] [many_passes] [sampled] [training]
"""
import os
import shutil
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


def best_of_three(command: list[str]) -> float:
    return min(seconds_for(command) for _ in range(3))


def peak_megabytes(command: list[str]) -> float:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            status = Path(f"/proc/{run.pid}/status").read_text()
            peak = max([peak, *(int(line.split()[1]) for line in status.splitlines() if line.startswith("VmRSS"))])
            time.sleep(0.005)
    return peak / 1000


def trace(zoo: str) -> None:
    program = [zoo, "many", "400000"]
    alone = best_of_three(program)
    subprocess.run(["nvcc", "-shared", "-Xcompiler", "-fPIC", str(ROOT / "bench/bare_tracer.cu"), "-o", "bare.so", "-lcupti"],
                   check=True)
    peers: dict[str, list[str]] = {"a bare tracer": [], "that with an empty callback": ["BARE_CALLBACK=1"]}
    for name, variables in peers.items():
        seconds = best_of_three(["env", f"CUDA_INJECTION64_PATH={os.getcwd()}/bare.so", *variables, *program])
        print(f"{name}: {seconds:.2f} s, {seconds / alone:.2f} times the program", flush=True)
    for table in ("kernels", "launches"):
        command = [PROGRAM, "collect", "--table", table, "--out", "table.csv", "--", *program]
        seconds = best_of_three(command)
        print(f"trace of 400,000 launches, --table {table}: {seconds:.2f} s, {seconds / alone:.2f} times the program's",
              f"{alone:.2f} s, in {peak_megabytes(command):.0f} MB", flush=True)


def timeline(zoo: str) -> None:
    """nsys is measured on the same program, and torch.profiler on as many launches of PyTorch's."""
    def compare(name: str, command: list[str], alone: float, runs: int = 1) -> None:
        seconds = min(seconds_for(command) for _ in range(runs))
        print(f"timeline of 400,000 launches, {name}: {seconds:.2f} s, {seconds / alone:.2f} times the program's {alone:.2f} s",
              flush=True)

    program = [zoo, "many", "400000"]
    alone = best_of_three(program)
    for name in ("timeline.json", "timeline.json.gz"):
        command = [PROGRAM, "collect", "--timeline", name, "--table", "kernels", "--out", "table.csv", "--", *program]
        compare(name, command, alone, runs=2)
        print(f"  {peak_megabytes(command):.0f} MB of memory, and a file of {os.path.getsize(name) / 1e6:.0f} MB", flush=True)
    if nsys := shutil.which("nsys"):
        compare("nsys", [nsys, "profile", "-t", "cuda,nvtx", "-s", "none", "-f", "true", "-o", "timeline", *program], alone)
    script = [sys.executable, str(ROOT / "fixtures/programs/many_launches.py"), "400000"]
    alone = seconds_for(script)
    compare("PyTorch", [PROGRAM, "collect", "--timeline", "timeline.json", "--out", "table.csv", "--", *script], alone)
    compare("PyTorch under torch.profiler", [*script, "torch.json"], alone)


def start(zoo: str) -> None:
    metric = "smsp__inst_executed.sum"
    ours, theirs = (best_of_three([*profiler, zoo, "plain"]) for profiler in (collect(metric), [*NCU, "--metrics", metric]))
    print(f"one metric on two launches: {ours:.2f} s, and ncu {theirs:.2f} s", flush=True)


def overview(_zoo: str) -> None:
    script = [sys.executable, str(ROOT / "fixtures/programs/model.py"), "eager", "long"]
    alone = seconds_for(script)
    seconds = seconds_for([*collect("overview"), *script])
    print(f"overview of model.py eager long: {seconds:.1f} s, {seconds / alone:.2f} times the script's {alone:.1f} s", flush=True)


def compare_launches(name: str, metrics: str, zoo: str, count: int) -> None:
    ours = milliseconds_per_launch(collect(metrics, "--replay", "application"), zoo, count)
    kernel, application = (milliseconds_per_launch([*NCU, "--replay-mode", replay, "--metrics", metrics], zoo, count // 50)
                           for replay in ("kernel", "application"))
    print(f"a launch, {name}: {ours:.2f} ms; ncu {kernel:.1f} ms ({kernel / ours:.1f} times),",
          f"and {application:.1f} ms ({application / ours:.1f} times) with application replay", flush=True)


def launches(zoo: str) -> None:
    compare_launches("one pass", ONE_PASS, zoo, 5000)


def many_passes(zoo: str) -> None:
    compare_launches("ten metrics", TEN, zoo, 2000)


def sampled(zoo: str) -> None:
    program = [zoo, "many", "100000"]
    alone = seconds_for(program)
    one, three = (seconds_for([*collect(metrics, "--per-kernel", "1", "--replay", "application"), *program])
                  for metrics in (ONE_PASS, TEN))
    print(f"100,000 launches: {alone:.1f} s alone; with --per-kernel 1,",
          f"{one:.1f} s for one run and {three:.1f} s for ten metrics")


def training(_zoo: str) -> None:
    script = [sys.executable, str(ROOT / "fixtures/programs/step.py"), "40"]
    seconds_for(script)
    alone = seconds_for(script)
    diagnosis = seconds_for([PROGRAM, "diagnose", "--metrics", TEN, "--out", "report.json", "--", *script])
    subprocess.run([PROGRAM, "report", "report.json"], check=True)
    rotation = seconds_for([*collect(TEN, "--replay", "rotate"), *script])
    print(f"step.py 40: {alone:.1f} s alone, {diagnosis:.1f} s to diagnose, {rotation:.1f} s with --replay rotate")


def main() -> None:
    parts = {part.__name__: part for part in (trace, timeline, start, overview, launches, many_passes, sampled, training)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        zoo = f"{os.environ.get('GPU_PROGRAMS', folder)}/zoo"
        if not os.path.exists(zoo):
            source = str(ROOT / "fixtures/programs/zoo.cu")
            subprocess.run(["nvcc", "-std=c++20", "-arch=native", source, "-o", zoo, "-ldl"], check=True)
        for name in sys.argv[1:] or parts:
            parts[name](zoo)


main()
