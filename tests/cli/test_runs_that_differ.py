"""A row is one launch, and a total is over every launch, however a program's runs and processes differ."""
import collections
import os
import random

from collector_harness import APP, Collector
from harness import INSTRUCTIONS, IS_SANITIZED, TEN, rows_of

PAIR = "dram__bytes_read.sum,pcie__read_bytes.sum"
TWO_PASSES = f"{INSTRUCTIONS},lts__t_sector_hit_rate.pct"


def first_and_later(first, later):
    """A shell line that runs other processes once it has been run before."""
    return f"if [ -s runs ]; then {later}; else {first}; fi"


def numbers_in(row):
    """The values that count the launch's work."""
    return {value for name, value in row["values"].items() if name.endswith((".sum", ".pct", "duration"))} - {None}


class RandomDifferences(Collector):
    """Each launch has work of its own, which every metric counts. The later runs have one random change."""

    MODES = ([PAIR], [TWO_PASSES], [TWO_PASSES, "--replay", "application"], [PAIR, "--replay", "kernel"],
             ["overview", "--table", "launches"], ["overview", "--table", "launches", "--journal", "journal"])

    def program(self, choose):
        work = (20_000 * 3 ** power for power in choose.sample(range(14), 14))

        def process():
            return [(choose.choice("ab"), next(work)) for _ in range(choose.randint(1, 4))]

        first = [process() for _ in range(choose.randint(1, 2))]
        later = [list(each) for each in first]
        one = choose.choice(later)
        changes = {"none": lambda: None, "swapped processes": later.reverse, "swapped launches": one.reverse,
                   "another process": lambda: later.insert(choose.randint(0, len(later)), process()),
                   "another launch": lambda: one.insert(0, ("a", next(work))),
                   "other work": lambda: one.append((one.pop()[0], next(work)))}
        changes[choose.choice(list(changes))]()
        return (first, later) if choose.random() < 0.5 else (later, first)

    def test_no_row_is_mixed_and_nothing_is_lost_in_silence(self):
        for seed in range(int(os.environ.get("TEST_SEEDS", 3 if IS_SANITIZED else 12))):
            choose = random.Random(seed)
            runs = self.program(choose)
            rank = choose.choice(["", "RANK=0 "])
            line = first_and_later(*("; ".join(rank + "APP " + " ".join(f"{name}={work}" for name, work in process)
                                               for process in run) for run in runs))
            metrics, *options = self.MODES[seed % len(self.MODES)]
            (self.folder / "journal").unlink(missing_ok=True)
            with self.subTest(seed=seed, line=line, options=[metrics, *options]):
                rows = self.collect(line, *options, metrics=metrics, status=0 if runs[0] == runs[1] else None)
                self.assertEqual([row for row in rows if len(numbers_in(row)) > 1], [], self.errors)
                if self.status != 0:
                    continue
                if metrics != "overview":
                    self.assertEqual([row for row in rows if None in row["values"].values()], [], self.errors)
                # Each kernel has all the launches of one of the runs.
                for name in "ab":
                    got = collections.Counter(min(numbers_in(row)) for row in rows if row["kernel"] == name)
                    made = [collections.Counter(work for process in run for kernel, work in process if kernel == name)
                            for run in runs]
                    self.assertIn(got, made, self.errors)


class Losses(Collector):
    def test_a_second_run_that_does_other_work_is_not_used(self):
        self.assertEqual(self.work(first_and_later("APP a=1x3 sync b=2x5 _exit", "APP a=7x9"), status=1), "a=1 a=1 a=1")
        self.assertRegex(self.errors, "(?s)5 launches had been profiled.*second run made other launches")

    def test_kill_waits_for_a_rank_that_starts_late(self):
        line = "export WORLD_SIZE=2; RANK=0 APP a=1x3 & sleep 0.5; RANK=1 APP b=2x3; wait"
        self.assertEqual(self.work(line, "--launch-count", 2, "--kill"), "a=1 a=1 b=2 b=2")

    def test_a_limit_on_file_size_ends_collecting_and_not_the_program(self):
        for options, launches in (((), 5000), (("--metrics", TWO_PASSES, "--replay", "application"), 300)):
            with self.subTest(options):
                line = f"ulimit -f 16; {APP} ax10 sync ax{launches - 10}; echo $? >>status"
                self.table_of(*self.cupti, *options, "--", "sh", "-c", line, status=1)
                self.assertEqual(set(self.read("status").split()), {"0"})
                self.assertIn("File too large", self.errors)

    def test_rows_and_the_stated_loss_add_up_to_the_launches(self):
        table = self.table_of(*self.cupti, "--", "sh", "-c", f"ulimit -f 16; {APP} ax10 sync ax4990", status=1)
        self.assertIn(f"the trace lacks {5000 - len(table['launches']):,} launches", self.errors)

    def test_rotation_with_too_few_launches_blames_no_metric_and_gives_no_share(self):
        self.collect("a=5", "--replay", "rotate", metrics=TEN, status=1)
        self.assertIn("lacks values in 1 row, whose kernels ran too few times", self.errors)
        self.assertNotIn("bad-metric", self.errors)
        rows = self.collect("a=5x2 b=1000", "--replay", "rotate", metrics=TEN, status=1)
        self.assertEqual([row["values"].get("share") for row in rows], [None, None])
        self.assertNotIn("100%", self.errors)

    def test_the_overview_pairs_each_sample_with_its_own_launch(self):
        rows = self.collect("beside:a=1 a=2 a=3 a=4 threads:b=5x9", "--table", "launches", metrics="overview", status=1)
        self.assertEqual([(row["values"]["duration"], row["values"]["dram__bytes.sum"]) for row in rows if row["kernel"] == "a"],
                         [(1, None), (2, 2), (3, 3), (4, None)])
        self.assertEqual((len(self.table["runs"]), self.runs()), (1, 1))


class KernelsThatWaitForTheHost(Collector):
    """`once=run` cannot be replayed, and has another count of instructions in each run."""

    def flags(self, steps, *options, **more):
        return [(row["kernel"], row.get("flags", [])) for row in self.collect(steps, *options, **more)]

    def test_they_have_every_value_and_are_flagged(self):
        for options, metrics in (([], PAIR), ([], TEN), (["--replay", "application"], TWO_PASSES)):
            with self.subTest(options=options, metrics=metrics):
                self.assertEqual(self.flags("a=5 pin once=run b=6 unpin c=7", *options, metrics=metrics),
                                 [("a", []), ("once", ["launches-differ-in-work", "host-memory"]), ("b", ["host-memory"]),
                                  ("c", [])])
                self.assertEqual([row for row in self.table["launches"] if None in row["values"].values()], [])

    def test_in_a_graph_too(self):
        self.assertEqual(self.flags("pin chain:once=run graph", metrics=PAIR),
                         [("once", ["graph-node", "launches-differ-in-work", "host-memory"])])

    def test_a_diagnosis_ends_with_their_data(self):
        text = self.run_tool("diagnose", *self.cupti, "--metrics", f"{PAIR},{TWO_PASSES}", "--collect", "d.csv",
                             "--", APP, "a", "pin", "once=run")
        self.assertNotIn("missing", text)

    def test_nothing_vouches_for_them_where_the_launches_differ_too(self):
        rows = self.collect("pin once=runxrun", "--replay", "application", metrics=f"{INSTRUCTIONS},{TEN}", status=1)
        self.assertEqual([row for row in rows if len(numbers_in(row)) > 1], [])

    def test_one_that_can_be_replayed_has_the_values_of_one_run(self):
        rows = self.collect("ax3000 pin b=run", metrics=TWO_PASSES)
        self.assertEqual([(len(numbers_in(row)), row["flags"]) for row in rows if row["kernel"] == "b"], [(1, ["host-memory"])])

    def test_files_are_not_joined_against_their_counts(self):
        for name, work in (("a.csv", 5), ("b.csv", 9)):
            self.run_tool("collect", *self.cupti, "--metrics", INSTRUCTIONS, "--out", name, "--", APP, "pin", f"once={work}")
        self.assertIn("runs-differ", self.run_tool("merge", "a.csv", "b.csv", status=1))


class Workers(Collector):
    def test_unranked_workers_are_joined_only_if_they_do_the_same_work(self):
        line = "APP a=10 a=30 & APP a={} a=30; wait"
        rows = self.collect(line.format(10), metrics=PAIR)
        self.assertEqual([list(row["values"].values()) for row in rows], [[10, 10], [30, 30]] * 2)
        rows = self.collect(line.format(20), metrics=PAIR, status=None)
        self.assertEqual([row for row in rows if len(numbers_in(row)) > 1], [])
        self.assertEqual("variable RANK" in self.errors, self.status == 1)

    def test_a_kernel_has_the_count_of_one_run_and_no_total_of_several(self):
        row, = self.collect(first_and_later("APP c=5x2", "APP c=5x6"), "--table", "kernels", metrics=PAIR, status=1)
        totals = {value for name, value in row["values"].items() if name.startswith("total:")}
        self.assertEqual((row["launches"], totals), (6, {None}))


class Plans(Collector):
    def test_a_plan_whose_runs_do_not_fit_is_not_said_to_collect_everything(self):
        text = self.run_tool("diagnose", *self.cupti, "--metrics", PAIR, "--collect", "d.csv", "--", APP, "a=run", "b", status=1)
        text = " ".join(text.split())
        self.assertIn("Some values are missing", text)
        self.assertNotIn("collect everything", text)

    def test_a_printed_split_runs_as_it_was_tested(self):
        report = self.json_of("diagnose", *self.cupti, "--max-passes", 1, "--collect", "t.csv", "--metrics",
                              "dram__bytes_read.sum,smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", "--", APP, "once=3")
        command = report["remedies"][0]["command"]
        self.assertEqual(command.count("--group"), 2)
        self.run_tool(*command[1:])
        self.assertEqual([row["dram__bytes_read.sum"] for row in rows_of(self.read("data.csv"))], ["3"])
        self.assertIn("Replay: none is needed", self.errors)

    def test_collect_names_what_a_report_leaves_out(self):
        self.run_tool("diagnose", *self.cupti, "--metrics", "dram__bytes.sum,dram__nothing.sum", "--out", "r.json",
                      "--", APP, "a")
        self.run_tool("collect", "r.json", *self.cupti, "--", APP, "a", status=1)
        self.assertIn("plan leaves out 1 metric: dram__nothing.sum", self.errors)


class SavedTables(Collector):
    def save(self, name, steps, *options, **more):
        self.run_tool("collect", *self.cupti, *options, "--out", name, "--", *self.program_for(steps), **more)

    def kernels(self, *names, total, **more):
        rows = rows_of(self.run_tool("merge", *names, "--table", "kernels", **more))
        return [(row["kernel"], row["launches"], row["total:" + total], row.get("estimated_total:" + total)) for row in rows]

    def test_a_sample_is_scaled_to_all_launches(self):
        for name, options, total in (("t.csv", (), "duration"), ("t.json", (), "duration"),
                                     ("m.csv", ("--metrics", INSTRUCTIONS), INSTRUCTIONS)):
            with self.subTest(name):
                self.save(name, "b=20 a=10x30", "--per-kernel", 1, *options)
                self.assertEqual(self.kernels(name, total=total), [("a", "30", "", "300"), ("b", "1", "20", "20")])
        self.save("all.csv", "b=20 a=10x30")
        self.assertEqual(self.kernels("all.csv", "m.csv", total="duration")[0], ("a", "30", "300", "300"))

    def test_an_overview_keeps_its_exact_times(self):
        self.save("o.json", "a=10x3 a=20x27", "--metrics", "overview")
        self.assertEqual(self.kernels("o.json", total="duration")[0][:3], ("a", "30", "570"))
        self.assertEqual(self.kernels("o.json", total="dram__bytes.sum"), [("a", "30", "", "300")])

    def test_a_failed_run_stays_known_through_merges(self):
        self.save("t.csv", "a=10x3 sync abort", status=1)
        self.run_tool("merge", "t.csv", "--out", "again.csv", status=1)
        self.run_tool("merge", "again.csv", "--table", "kernels", status=1)
        self.assertIn("again.csv says that it is incomplete", self.errors)

    def test_a_merged_table_gives_what_its_pieces_give(self):
        self.save("all.csv", "a=10x3 b=20", "--metrics", INSTRUCTIONS)
        self.save("some.csv", "a=10x3 b=20", "--metrics", "dram__bytes.sum", "--launch-count", 2)
        expected = self.kernels("all.csv", "some.csv", total="dram__bytes.sum")
        self.assertEqual(expected[0], ("a", "3", "", "30"))
        for name in ("both.csv", "both.json"):
            with self.subTest(name):
                self.run_tool("merge", "all.csv", "some.csv", "--out", name)
                self.assertEqual(self.kernels(name, total="dram__bytes.sum"), expected)

    def test_the_files_of_ranks_add_up(self):
        for rank in (0, 1):
            self.save(f"t{rank}.csv", f"RANK={rank} APP a={10 + rank}x3")
            self.save(f"m{rank}.csv", f"RANK={rank} APP a={10 + rank}x3", "--metrics", INSTRUCTIONS)
        for total in ("duration", INSTRUCTIONS):
            self.assertEqual(self.kernels("t0.csv", "t1.csv", "m0.csv", "m1.csv", total=total), [("a", "6", "63", None)])

    def test_random_ranks_add_up_however_they_are_sampled_and_saved(self):
        for seed in range(4):
            choose = random.Random(seed)
            ranks = [(choose.randint(1, 999), choose.randint(2, 40)) for _ in range(choose.randint(3, 5))]
            lines = [f"RANK={rank} APP a={work}x{count}" for rank, (work, count) in enumerate(ranks)]
            options = ["--metrics", INSTRUCTIONS, "--table", ("kernels", "launches")[seed // 3]]
            options += ["--per-kernel", 1] * (seed > 0)
            names = [f"{seed}{node}.{('csv', 'json')[seed % 2]}" for node in "ab"]
            with self.subTest(seed=seed):
                self.save(names[0], "; ".join(lines[:2]), *options)
                self.save(names[1], "; ".join(lines[2:]), *options)
                (_, launches, total, estimate), = self.kernels(*names, total=INSTRUCTIONS)
                self.assertEqual((int(launches), int(estimate or total)),
                                 (sum(count for _, count in ranks), sum(work * count for work, count in ranks)))

    def test_tables_of_the_same_ranks_are_joined_and_those_that_share_some_are_not(self):
        for name, first, metric in (("a.csv", 0, INSTRUCTIONS), ("b.csv", 0, "dram__bytes.sum"), ("c.csv", 1, INSTRUCTIONS)):
            self.save(name, f"RANK={first} APP a=10; RANK={first + 1} APP a=30", "--metrics", metric, "--table", "kernels")
        self.assertEqual(self.kernels("a.csv", "b.csv", total="dram__bytes.sum"), [("a", "2", "40", None)])
        self.assertIn("runs-differ", self.run_tool("merge", "a.csv", "c.csv", status=1))

    def test_other_launches_of_one_kernel_are_not_joined(self):
        self.save("d.csv", "a=10 a=77", "--metrics", "dram__bytes_read.sum", "--launch-count", 1)
        self.save("p.csv", "a=10 a=77", "--metrics", "pcie__read_bytes.sum", "--launch-skip", 1)
        rows = rows_of(self.run_tool("merge", "d.csv", "p.csv"))
        self.assertEqual([[row[name] for name in PAIR.split(",")] for row in rows], [["10", ""], ["", "77"]])

    def test_a_filter_that_empties_a_process_does_not_move_the_others(self):
        for line, kernel, expected in (("APP a=1 b=30; APP c=2 b=400", "c", [("", "1"), ("", "30"), ("", "400"), ("2", "2")]),
                                       ("APP a=1; APP b=30; APP b=400", "b", [("", "1"), ("30", "30"), ("400", "400")])):
            self.save("d.csv", line, "--metrics", "dram__bytes_read.sum", "--kernel", kernel)
            self.save("p.csv", line, "--metrics", "pcie__read_bytes.sum")
            rows = rows_of(self.run_tool("merge", "d.csv", "p.csv"))
            self.assertEqual(sorted(tuple(row[name] for name in PAIR.split(",")) for row in rows), expected)

    def test_a_trace_with_no_copies_lacks_no_metric(self):
        self.save("t.csv", "a=1")
        self.run_tool("merge", "t.csv")
        self.assertNotIn("no value", self.errors)

    def test_a_trace_with_copies_joins_the_counters(self):
        self.save("t.csv", "copy:50 a=1 a=2 copy:60 b=3")
        self.save("m.csv", "copy:50 a=1 a=2 copy:60 b=3", "--metrics", INSTRUCTIONS)
        rows = rows_of(self.run_tool("merge", "t.csv", "m.csv"))
        self.assertEqual([(row["duration"], row[INSTRUCTIONS], row["missing_from"] + row["flags"]) for row in rows],
                         [("50", "", ""), ("1", "1", ""), ("2", "2", ""), ("60", "", ""), ("3", "3", "")])
