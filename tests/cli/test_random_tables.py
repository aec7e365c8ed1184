"""Generators of filters and of tables in pieces. Each launch has work of its own, which its metrics and its time count."""
import os
import random
import re

from collector_harness import APP, Collector
from harness import IS_SANITIZED, rows_of

READS, PCIE = "dram__bytes_read.sum", "pcie__read_bytes.sum"
SEEDS = range(int(os.environ.get("TEST_SEEDS", 2 if IS_SANITIZED else 8)))


def launches_from(choose, names, count):
    """Times that are within a factor of two of each other, so that only the filters can keep two launches apart."""
    return [(choose.choice(names), work) for work in choose.sample(range(100_000, 190_000, 1000), count)]


def steps_of(launches):
    return [f"{name}={work}" for name, work in launches]


class Windows(Collector):
    def test_the_trace_and_the_counters_choose_the_same_launches(self):
        for seed in SEEDS:
            choose = random.Random(seed)
            launches = launches_from(choose, ["a", "a", "a", "b", "nccl"], 7)
            skip, count = choose.randint(1, 3), choose.randint(1, 3)
            # The counters take this graph for one launch, and the trace for several.
            graph = ["branches:c=5,d=6,skipped=7", "graph"] * (seed % 3 == 2)
            wanted = [work for name, work in launches if name != "nccl"][skip:skip + count]
            options = ["--table", "launches", "--launch-skip", skip, "--launch-count", count, "--skip-kernel", "skipped"]
            with self.subTest(seed=seed, launches=launches, options=options):
                rows = self.collect(" ".join(graph + steps_of(launches)), *options, metrics="overview", status=None)
                pairs = [(row["values"].get("duration"), row["values"].get("dram__bytes.sum")) for row in rows
                         if row["kernel"] in ("a", "b")]
                self.assertEqual([pair for pair in pairs if None not in pair and pair[0] != pair[1]], [])
                if graph:
                    self.assertEqual(self.runs(), 1, "a trace that cannot be joined is not worth a run")
                else:
                    self.assertEqual((pairs, self.status), ([(work, work) for work in wanted], 0), self.errors)

    def test_times_in_place_of_values_are_of_the_launches_that_ncu_chooses(self):
        self.use_stand_ins(always="ERR_NVGPUCTRPERM - The user does not have permission")
        self.cupti = self.use_faulty_gpu(chips="GH100")
        for seed in SEEDS:
            choose = random.Random(seed)
            processes = [launches_from(choose, ["add", "madd", "mul", "nccl"], 6) for _ in range(2)]
            lines = [" ".join([str(APP), *steps_of(each)]) for each in processes]
            self.write("app", "\n".join(["#!/bin/sh", *lines, ""]), executable=True)
            pattern = choose.choice(["^add", "add$", "^(mul|nccl)$", "m.*"])
            skip, count = choose.randint(0, 1), choose.randint(2, 5)
            wanted = [work for each in processes for name, work in each if re.search(pattern, name)][skip:skip + count]
            with self.subTest(seed=seed, processes=processes, filters=(pattern, skip, count)):
                self.run_tool("diagnose", *self.cupti, "--collect", f"{seed}.csv", "--", "ncu", "-k", f"regex:{pattern}",
                              "-s", skip, "-c", count, "./app", status=1)
                rows = rows_of(self.read(f"{seed}.csv")) if wanted else []
                self.assertEqual([int(row["duration"]) for row in rows], wanted)


class Pieces(Collector):
    def piece(self, rank, launches, metric, *options):
        name = f"piece{len(list(self.folder.glob('piece*')))}.csv"
        self.environment["RANK"] = str(rank)
        self.run_tool("collect", *self.cupti, "--metrics", metric, *options, "--out", name, "--", APP, *steps_of(launches))
        return name

    def test_tables_of_ranks_windows_and_samples_add_up_in_any_order(self):
        for seed in SEEDS[:4]:
            choose = random.Random(seed)
            ranks = [launches_from(choose, "ab", choose.randint(3, 6)) for _ in range(1 + seed % 2)]
            files = []
            for rank, launches in enumerate(ranks):
                cut = choose.randint(1, len(launches) - 1)
                files.append(self.piece(rank, launches, READS, "--per-kernel", 1))
                files += [self.piece(rank, launches, PCIE, *window)
                          for window in ([[]] if seed < 2 else [["--launch-count", cut], ["--launch-skip", cut]])]
            for order in range(3):
                choose.shuffle(files)
                # The whole count does not depend on the samples.
                given = files if order > 0 else [name for name in files if PCIE in self.read(name)]
                with self.subTest(seed=seed, ranks=ranks, files=given):
                    for row in rows_of(self.run_tool("merge", *given, "--table", "kernels")):
                        work = [each for launches in ranks for name, each in launches if name == row["kernel"]]
                        self.assertEqual((int(row["launches"]), int(row[f"total:{PCIE}"])), (len(work), sum(work)))
                        self.assertAlmostEqual(float(row[PCIE]), sum(work) / len(work))

    def test_a_saved_overview_gives_the_same_table_of_kernels(self):
        self.run_tool("collect", *self.cupti, "--metrics", "overview", "--table", "launches", "--out", "o.csv",
                      "--", APP, "a=10x5")
        row, = rows_of(self.run_tool("merge", "o.csv", "--table", "kernels"))
        self.assertEqual([row[name] for name in ("GB/s", "unit:GB/s", "estimated_total:dram__bytes.sum", "flags")],
                         ["1", "Gbyte/s", "50", "totals-estimated"])

    def test_a_kernel_with_more_traced_launches_than_measured_ones_has_an_estimate(self):
        rows = self.collect("branches:a=9,s=4 graph a=9", "--skip-kernel", "^s", metrics="overview")
        row, = (row for row in rows if row["kernel"] == "a")
        self.assertEqual((row["values"]["total:dram__bytes.sum"], row["values"]["estimated_total:dram__bytes.sum"]), (None, 18))
        self.assertIn("totals-estimated", row["flags"])

    def test_values_from_a_journal_are_said_to_be(self):
        for is_resumed in (False, True):
            self.collect("a=5", "--journal", "journal", metrics=f"{READS},{PCIE}")
            self.assertEqual("come from the journal" in self.errors, is_resumed)
