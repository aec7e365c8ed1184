"""The generator of programs: random_work.cpp computes what it would alone, and each launch has a row or is counted.

One `collect` runs a batch of seeds, each as a rank of its own, since setting up takes longer than a seed does.
With TEST_EVERY_MODE=1, each seed runs under every mode.
"""
import collections
import os
import re
import subprocess

from gpu_harness import needs_gpu
from harness import BUILD, H200_IMAGE, INSTRUCTIONS, IS_SANITIZED, Case, needs_core

TWO_PASSES = f"{INSTRUCTIONS},lts__t_sector_hit_rate.pct"
MODES = {"trace": [], "overview": ["--metrics", "overview", "--table", "launches"],
         "application": ["--metrics", INSTRUCTIONS, "--replay", "application"],
         "kernel": ["--metrics", TWO_PASSES, "--replay", "kernel"], "rotate": ["--metrics", TWO_PASSES, "--replay", "rotate"]}
MOST_KERNELS_IN_A_GRAPH = 4
Process = collections.namedtuple("Process", "id checksum counted launches calls")


def launches_in(lines):
    return sum(int(count.replace(",", "")) for line in lines for count in re.findall(r"(\d[\d,]*) launch", line)[:1])


def calls_with(lacking, outcomes):
    """The fewest launch calls that could have made those kernels."""
    left = collections.Counter(lacking)
    calls = collections.defaultdict(collections.Counter)
    for seed, (processes, _) in outcomes.items():
        for process in processes:
            for launch, call in process.calls:
                calls[process.id, call][str(seed), launch] += 1
    count = 0
    for launches in sorted(calls.values(), key=len, reverse=True):
        if launches <= left:
            left -= launches
            count += 1
    return count + left.total()


class RandomPrograms:
    maxDiff = 3000

    def command_for(self, seeds, ending):
        one = f"RANK=$0 {BUILD}/random-work $0 {ending} >>out.$0 2>>errors.$0; echo $? >status.$0"
        return ["sh", "-c", f"rm -f out.* errors.*; echo {' '.join(map(str, seeds))} | xargs -n1 -P{self.AT_ONCE} sh -c '{one}'"]

    def outcome_of(self, seed):
        """What the seed's processes printed, and then all that must be the same in every run."""
        lines = [line.split() for line in self.read(f"out.{seed}").splitlines()]
        processes = [Process(*words[:3], collections.Counter(word.split("@")[0] for word in words[3:]),
                             [word.split("@") for word in words[3:]]) for words in lines]
        errors = re.findall(".* gave error .*", self.read(f"errors.{seed}"))
        return processes, ([process[1:4] for process in processes], errors, self.read(f"status.{seed}"))

    def judge(self, seeds, modes, ending=""):
        subprocess.run(self.command_for(seeds, ending), cwd=self.folder, env=self.environment, check=True, capture_output=True)
        alone = {seed: self.outcome_of(seed)[1] for seed in seeds}
        with self.subTest("alone", seeds=seeds):
            self.assertEqual({seed: errors for seed, (printed, errors, _) in alone.items() if errors or not printed}, {})
        for mode in MODES if os.environ.get("TEST_EVERY_MODE") else modes:
            with self.subTest(mode=mode, seeds=seeds, ending=ending):
                table = self.table_of(*self.cupti, *MODES[mode], "--", *self.command_for(seeds, ending), status=None)
                print(f"{mode}, {seeds}: {len(table['launches'])} rows", *re.findall("Missed: .{1,90}", self.errors), sep="; ")
                outcomes = {seed: self.outcome_of(seed) for seed in seeds}
                self.assertEqual({seed: outcome[1] for seed, outcome in outcomes.items() if outcome[1] != alone[seed]}, {})
                processes = [process for each, _ in outcomes.values() for process in each]
                for process in processes if not ending else []:
                    self.assertEqual(int(process.counted), process.launches.total())
                self.judge_rows(mode, table["launches"], outcomes)

    def judge_rows(self, mode, rows, outcomes):
        made = collections.Counter((str(seed), launch) for seed, (processes, _) in outcomes.items()
                                   for process in processes for launch in process.launches.elements())
        got = collections.Counter()
        whole_graphs = 0
        work = set()
        for row in rows:
            if "whole-graph" in row.get("flags", []):
                whole_graphs += row.get("launches", 1)
            elif row["values"].get("kind", "kernel") in ("kernel", None):
                blocks = int(re.search(r"\d+", row["grid"])[0])
                got[row.get("rank"), f"{row['kernel']}/{blocks}"] += row.get("launches", 1)
                if row["values"].get(INSTRUCTIONS):
                    work.add((blocks, row["values"][INSTRUCTIONS]))
        # A kernel's instructions grow in a straight line with its blocks, so a value of another launch shows.
        first = min(work, default=None)
        self.assertLessEqual(len({round((count - first[1]) / (blocks - first[0]), 6) for blocks, count in work
                                  if blocks != first[0]}), 1, sorted(work))
        lacking = collections.Counter(made)
        for (rank, launch), count in got.items():
            # A row of rotation is for a kernel and shape in any number of ranks.
            for key in [(rank, launch)] if mode != "rotate" else [key for key in made if key[1] == launch]:
                taken = min(count, lacking[key])
                lacking[key] -= taken
                count -= taken
            self.assertEqual(count, 0, f"{launch} has more rows than launches")
        lacking = +lacking
        missed = [line for line in self.errors.splitlines() if line.startswith("Missed:")]
        self.assertEqual(self.status, 1 if missed or "runs-differ" in self.errors else 0, self.errors)
        if mode in ("trace", "overview"):
            # The counters may have a launch that the trace lacks.
            only_counted = sum(not row["values"].get("kind") and not {"whole-graph", "runs-differ"} & set(row.get("flags", []))
                               for row in rows)
            said = launches_in(line for line in missed if "trace lacks" in line)
            return self.assertEqual(lacking.total() + only_counted, said, self.errors)
        # A graph that is measured whole, or missed whole, is one launch.
        calls = lacking.total() / MOST_KERNELS_IN_A_GRAPH if mode == "rotate" else calls_with(lacking, outcomes)
        self.assertLessEqual(calls, launches_in(missed) + whole_graphs, f"{lacking}\n{self.errors}")
        self.assertLessEqual(launches_in(missed), lacking.total(), self.errors)

    def test_each_seed_under_the_trace_and_one_other_mode(self):
        size = 5 if IS_SANITIZED else 50
        for turn, mode in enumerate(list(MODES)[1:]):
            seeds = range(turn * size, (turn + 1) * size)
            self.judge(seeds[:size * 3 // 4], ["trace", mode])
            self.judge(seeds[size * 3 // 4:], ["trace", mode], "ending")


@needs_core
class OnTheStandIn(RandomPrograms, Case):
    AT_ONCE = 1

    def setUp(self):
        super().setUp()
        self.cupti = self.use_faulty_gpu(chips="GH100", image=str(H200_IMAGE))


@needs_gpu
class OnGpu(RandomPrograms, Case):
    AT_ONCE = 12
    cupti = ("--timeout", 240)
