"""With no option, no table is wrong, no file is lost and no secret is written."""
import csv
import gzip
import json
import os
import random
import stat
import subprocess

from harness import CAPTURES, INSTRUCTIONS, TEN, TIME, Case, rows_of
from test_mending import GPU_PROGRAM, NCU, Mending

HEAD = ["ID", "Process ID", "Kernel Name", "Block Size", "Grid Size", "Device", "Section Name", "Metric Name", "Metric Unit",
        "Metric Value"]


class Rows(Mending):
    def collect(self, *words, metrics=INSTRUCTIONS, **more):
        return self.table_of(*self.cupti, "--metrics", metrics, *words, **more)["launches"]

    def test_a_sample_is_ranked_and_counted_by_all_launches(self):
        hot, once = self.collect("--per-kernel", "3", "--table", "kernels", "--", GPU_PROGRAM, "init=500", "hot=10x1000")
        self.assertEqual((hot["kernel"], hot["launches"], hot["flags"]), ("hot", 1000, ["totals-estimated"]))
        self.assertEqual([hot["values"][kind + TIME] for kind in ("total:", "estimated_total:")], [None, 10000])
        self.assertEqual(once["values"]["total:" + TIME], 500)

    def test_kernels_whose_work_varies_are_got_by_kernel_replay(self):
        rows = self.collect("--", GPU_PROGRAM, "steady=5x2000", "sparse=runx3", metrics=TEN)
        self.assertEqual([len(set(row["values"].values())) for row in rows], [1] * 2003)
        self.assertIn("sparse differ from run to run", self.errors)

    def test_under_application_replay_they_keep_one_runs_values(self):
        [row] = self.collect("--replay", "application", "--", GPU_PROGRAM, "sparse=run", metrics=TEN, status=1)
        self.assertEqual((set(row["values"].values()), row["flags"]), ({1, None}, ["runs-differ"]))

    def test_a_pipe_reaches_every_run(self):
        [row] = self.collect("--replay", "application", "--", GPU_PROGRAM, "input", metrics=TEN, stdin=" " * 100_000 + "a=3\n")
        self.assertEqual(set(row["values"].values()), {3})

    def test_a_program_that_reads_nothing_neither_waits_nor_uses_the_input_up(self):
        reader, writer = os.pipe()
        os.write(writer, b"next")
        process = self.start("collect", *self.cupti, "--metrics", INSTRUCTIONS, "--", GPU_PROGRAM, "a", stdin=reader)
        process.communicate(timeout=60)
        os.close(writer)
        self.assertEqual((process.returncode, os.read(reader, 10)), (0, b"next"))
        os.close(reader)

    def test_workers_are_waited_for(self):
        rows = self.collect("--", "sh", "-c", f"(sleep 0.5; {GPU_PROGRAM} late) &")
        self.assertEqual([row["kernel"] for row in rows], ["late"])

    def test_a_helper_thread_is_in_its_processs_range(self):
        steps = (GPU_PROGRAM, "push:step", "forward", "nocontext:backward", "pop", "after")
        self.assertEqual([row["kernel"] for row in self.collect("--nvtx-include", "step/", "--", *steps)],
                         ["forward", "backward"])
        report = self.json_of("diagnose", *self.cupti, "--", *NCU, "--nvtx", "--nvtx-include", "step/", GPU_PROGRAM,
                              "push:step", "forward", "threads:backward", "pop")
        self.assertRegex(" ".join(report["notes"]), "launches that other threads.*--nvtx-push-pop-scope process")


class Files(Mending):
    def collect(self, *words):
        return ("collect", *self.cupti, "--metrics", INSTRUCTIONS, "--out", "data.csv", *words)

    def test_only_our_own_kind_of_file_is_replaced(self):
        self.write("data.csv", "x,label\n")
        self.refused(*self.collect("--", GPU_PROGRAM, "a"), saying="--overwrite")
        self.run_tool(*self.collect("--overwrite", "--", GPU_PROGRAM, "a"))
        self.run_tool(*self.collect("--", GPU_PROGRAM, "b"))
        (self.folder / "link").symlink_to("data.csv")
        self.refused(*self.collect("--overwrite", "--", "true", "--data=link"), saying="also an input")
        (self.folder / "data.csv").chmod(0o444)
        self.refused(*self.collect("--overwrite", "--", "true"), saying="write-protected")
        self.assertEqual(rows_of(self.read("data.csv"))[0]["kernel"], "b")

    def test_a_partial_table_goes_beside_a_whole_one(self):
        self.run_tool(*self.collect("--", GPU_PROGRAM, "ax3"))
        self.run_tool(*self.collect("--", "sh", "-c", f"{GPU_PROGRAM} a; exit 1"), status=1)
        self.assertEqual([len(rows_of(self.read(name))) for name in ("data.csv", "data.partial.csv")], [3, 1])

    def test_a_table_that_cannot_be_written_is_saved_elsewhere(self):
        (self.folder / "results").mkdir()
        self.refused("collect", *self.cupti, "--metrics", INSTRUCTIONS, "--out", "results/t.csv", "--", "sh", "-c",
                     f"rmdir results; {GPU_PROGRAM} a", saying="saved as t.csv")
        self.assertEqual(len(rows_of(self.read("t.csv"))), 1)

    def test_secrets_are_shown_only_on_the_terminal(self):
        text = self.run_tool("diagnose", *self.cupti, "--journal", "run", "--out", "r.json", "--", "HF_TOKEN=madeUp1", *NCU, "-k",
                             "shfit", "echo", "--api-key", "it's madeUp2", "--password=pw3", "db://me:madeUp4@host",
                             "--copy", "madeUp1", "--max-tokens", "123456")
        self.assertIn("HF_TOKEN=madeUp1", text)
        for form in ("json", "html", "markdown", "text"):
            rendered = self.run_tool("report", "r.json", "--format", form)
            self.assertNotRegex(rendered + self.read("r.json"), "madeUp|pw3")
            self.assertIn("123456", rendered)
        self.assertEqual(stat.S_IMODE((self.folder / "run").stat().st_mode), 0o600)


class Merging(Case):
    def export(self, name, rows, separator=","):
        """Each row is an ID, a kernel, a metric, its unit and its value."""
        with open(self.folder / name, "w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows(
                [HEAD] + [[row[0], 7, row[1], "(32, 1, 1)", "(4, 1, 1)", 0, "", *row[2:]] for row in rows])
        return name

    def test_every_cell_is_true_or_empty_with_a_reason(self):
        for seed in range(40):
            chance = random.Random(seed)
            kernels = [chance.choice("kj") for _ in range(8)]
            truth = {metric: [chance.randrange(1, 10**7) for _ in kernels] for metric in ("a__x.sum", "b__x.sum", "c__x.sum")}
            kept = {metric: chance.sample(range(8), chance.randint(1, 8)) for metric in truth}
            for metric, ids in kept.items():
                mark = chance.choice(["", ",", "."])
                self.export(metric, [(i, kernels[i], metric, "byte", f"{truth[metric][i]:,}".replace(",", mark)) for i in ids],
                            chance.choice(",;\t"))
            rows = rows_of(self.run_tool("merge", *truth))
            for metric, ids in kept.items():
                self.assertEqual({int(row["launch"]): int(row[metric]) for row in rows if row[metric]},
                                 {i: truth[metric][i] for i in ids}, seed)
                self.assertTrue(all(row[metric] or metric in row["missing_from"] for row in rows), seed)

    def test_launches_with_different_instruction_counts_stay_apart(self):
        files = [self.export(name, [(0, "k", INSTRUCTIONS, "inst", work), (0, "k", name, "byte", work)])
                 for name, work in (("a", 10), ("b", 20))]
        rows = rows_of(self.run_tool("merge", *files, status=1))
        self.assertEqual([(row["a"], row["b"], row["flags"]) for row in rows],
                         [("10", "", "runs-differ"), ("", "20", "runs-differ")])
        self.assertEqual(rows_of(self.run_tool("merge", *files, "--table", "kernels", status=1))[0]["launches"], "1")

    def test_an_ambiguous_number_is_refused_by_name(self):
        self.refused("merge", self.export("a", [(0, "k", "time", "us", "1.234")]), saying="1.234 in time (row 2)")

    def test_a_failed_run_and_a_file_with_no_values(self):
        self.write("failed", "==ERROR== LaunchFailed\n" + self.read(self.export("good", [(0, "k", "x", "", 1)])))
        for name, saying in (("failed", "LaunchFailed"), (self.export("empty", [(0, "k", "x", "", "n/a")]), "no value")):
            self.run_tool("merge", name, status=1)
            self.assertIn(saying, self.errors)

    def test_our_own_table_is_read_back_as_it_was(self):
        for name, kind in (("t.csv", "launches"), ("t.json", "launches"), ("k.csv", "kernels")):
            first = self.json_of("merge", CAPTURES / "ncu-csv-a.txt", "--table", kind, "--format", name[2:], "--out", name)
            self.assertEqual(self.json_of("merge", name)["launches"], first["launches"])

    def test_summaries_keep_processes_and_ranges_apart(self):
        self.write("nvprof", "".join(f"=={process}== Profiling result:\nType Time(%) Time Calls Avg Min Max Name\n"
                                     f"GPU activities: 100.00% {process}ns 1 {process}ns 1ns 1ns k\n" for process in (10, 11)))
        self.write("ncu", "Range:PL_Type:PL_Value,Kernel Name,Invocations,Metric Name,Metric Unit,Average\n" + "".join(
            f'" ""{name}{":none" * 6}"" ",k,1,Duration,ns,{time}\n' for name, time in (("fwd", 10), ("bwd", 11))))
        self.write("nsys", "Time (%),Total Time (ns),Instances,Avg (ns),Name\n60.0,20,2,10.0,k\n40.0,11,1,11.0,j\n")
        for name, column, values in (("nvprof", "process", "10 11"), ("ncu", "nvtx_range", "fwd bwd"), ("nsys", "kernel", "k j")):
            self.assertEqual([(row[column], row["Duration"]) for row in rows_of(self.run_tool("merge", name))],
                             list(zip(values.split(), ("10", "11"))))


class Logs(Case):
    def test_ok_needs_evidence(self):
        finished = "==PROF== Disconnected from process 7\n"
        for text, verdict in (("", "unknown"), (gzip.compress(b"==ERROR== LaunchFailed"), "gpu-fault"),
                              ("Collecting data...\n", "unknown"), (finished + "the peer refused us\n", "unknown"),
                              (finished + "Max error: 0\n", "ok"),
                              ("SXid (PCI:0000:07:00.0): 20034, Fatal, Link 3\n", "gpu-fault")):
            process = self.start("explain", "--json", self.write("log", text), stdin=subprocess.DEVNULL)
            self.assertEqual(json.loads(process.communicate()[0])["logs"][0]["verdict"], verdict, text)
