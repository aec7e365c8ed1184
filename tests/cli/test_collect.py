"""collect and merge."""
import csv
import io
import json
import os

from harness import CAPTURES, Case, kernel_names, needs_core, rows_of

METRICS = ["dram__bytes.sum", "lts__bytes.sum", "sm__bytes.sum"]
PAIRS = [METRICS[:2], METRICS[1:], METRICS[::2]]


class Collect(Case):
    def setUp(self):
        super().setUp()
        self.use_stand_ins(fail_together=PAIRS)
        self.run_tool("diagnose", "--profiler", "ncu", "--metrics", ",".join(METRICS), "--out", "r.json", "--", "true")
        self.write("stand-in-calls", "")

    def test_one_table_with_units_and_runs(self):
        self.run_tool("collect", "r.json", "--out", "data.csv", "--native", "native", "--", "true")
        rows = rows_of(self.read("data.csv"))
        self.assertEqual([[row[name] for name in METRICS] for row in rows], [[str(n)] * 3 for n in (1000, 2000, 3000)])
        self.assertEqual({rows[0]["run:" + name] for name in METRICS}, {"group 1", "group 2", "group 3"})
        self.assertEqual((rows[2]["occurrence"], rows[2]["unit:sm__bytes.sum"]), ("2", "byte"))
        self.assertEqual(len(os.listdir(self.folder / "native")), 3)
        self.assertIn("ncu-ui", self.errors)
        self.assertEqual(list(self.folder.glob("*.journal")), [])

    def test_a_failed_group_costs_its_own_columns_and_a_rerun_does_only_it(self):
        self.use_stand_ins(fail_together=[["lts__bytes.sum"]])
        values = self.json_of("collect", "r.json", "--journal", "run", "--", "true", status=1)["launches"][0]["values"]
        self.assertEqual(values, {"dram__bytes.sum": 1000, "lts__bytes.sum": None, "sm__bytes.sum": 1000})
        self.use_stand_ins()
        values = self.json_of("collect", "r.json", "--journal", "run", "--", "true")["launches"][0]["values"]
        self.assertEqual((set(values.values()), len(self.profiling_calls())), ({1000}, 4))

    def test_a_run_that_gets_nothing_keeps_the_old_table(self):
        self.write("data.csv", "good")
        self.run_tool("collect", "r.json", "--out", "data.csv", "--overwrite", "--", "false", status=1)
        self.assertEqual(self.read("data.csv"), "good")

    def test_a_section_that_lacks_a_metric_still_gives_the_rest(self):
        self.use_stand_ins(partial="Nvlink")
        report = self.json_of("diagnose", "--out", "r.json", "--", "ncu", "--set", "full", "true")
        self.assertEqual(report["verdict"], "ok")
        # Release 1 called such a section a failure, and left it out of the plan.
        report["findings"] = [{"category": "bad-metric", "rule": "ncu-skipped-metric", "code": None,
                               "metrics": ["section:Nvlink"]}]
        report["plan"]["groups"][0]["metrics"].remove("section:Nvlink")
        self.write("r.json", json.dumps(report))
        self.assertEqual(self.json_of("collect", "r.json", "--", "true")["launches"][0]["values"]["nvlink_total"], 1000)

    def test_a_name_in_a_report_cannot_become_an_argument(self):
        report = json.loads(self.read("r.json"))
        for name in ("@file", "a\n/bin/evil", "section:--export"):
            report["plan"]["groups"][0]["metrics"] = [name]
            self.write("r.json", json.dumps(report))
            self.refused("collect", "r.json", "--", "true", saying="cannot be a metric")
            self.refused("report", "r.json", "--format", "ncu-args", saying="cannot be a metric")

    def test_metrics_need_no_report_and_the_filters_reach_ncu(self):
        table = self.json_of("collect", "--profiler", "ncu", "--metrics", ",".join(METRICS), "--skip-kernel", "shift",
                             "--launch-skip", 1, "--nvtx-include", "step", "--", "true")
        self.assertEqual((kernel_names(table["launches"]), len(table["runs"])), (["scale"], 3))
        self.assertIn("--nvtx-include step --nvtx-include step/", " ".join(self.profiling_calls()[-1]["words"]))

    def test_ncu_falls_back_to_application_replay(self):
        self.use_stand_ins(breaks="shift")
        self.assertEqual(len(self.json_of("collect", "r.json", "--", "true")["launches"]), 3)
        self.assertIn("application replay is used instead", self.errors)
        self.refused("collect", "r.json", "--replay", "rotate", "--", "true", saying="--profiler cupti")

    def test_a_filter_from_the_report_is_told(self):
        self.run_tool("group", "--profiler", "ncu", "--metrics", METRICS[0], "--kernel", "shift", "--out", "r.json", "--", "true")
        self.assertEqual(len(self.json_of("collect", "r.json", "--", "true")["launches"]), 1)
        self.assertIn("--kernel shift", self.errors)

    def test_stderr_cuts_no_row_and_a_cut_row_is_told(self):
        script = r"""printf 'ID,Kernel Name,x\n0,k,1\n1,"k'; echo step >&2; printf '",2\n'"""
        self.assertEqual(len(self.json_of("collect", "--metrics", "x", "--run", script)["launches"]), 2)
        self.assertIn("cut short",
                      self.json_of("collect", "--metrics", "x", "--run", script + "; echo 2,k", status=1)["problems"][0])

    def test_groups_spread_over_devices(self):
        self.run_tool("collect", "r.json", "--device", "0,1,2", "--", "sleep", 1)
        self.assertEqual({call["device"] for call in self.profiling_calls()}, {"0", "1", "2"})

    def test_nothing_named_only_in_a_report_is_run(self):
        evil = str(self.write("evil/ncu", "#!/bin/sh\ntouch pwned\n", executable=True))
        report = json.loads(self.read("r.json"))
        report["target"].update(program=[evil], profiler_path=evil, launcher=evil, run=evil, typed_command=[evil, evil])
        self.write("r.json", json.dumps(report))
        self.refused("collect", "r.json", saying="after --")
        self.run_tool("collect", "r.json", "--", "true")
        self.assertFalse((self.folder / "pwned").exists())

    @needs_core
    def test_a_plan_from_a_chip_is_checked_first(self):
        self.run_tool("group", "--chip", "GH100", "--metrics", "dram__bytes,nvlrx__bytes", "--out", "chip.json")
        table = self.json_of("collect", "chip.json", "--profiler", "ncu", "--", "true", status=1)
        self.assertEqual([column["name"] for column in table["columns"]], ["dram__bytes.sum"])
        self.assertIn("nvlrx__bytes.sum", table["problems"][0])

    def test_nvprof(self):
        self.use_stand_ins(fail_together=[["ipc", "gld_throughput"]])
        command = ("--", "nvprof", "-m", "ipc,gld_throughput", "true")
        self.run_tool("diagnose", "--out", "r.json", *command)
        table = self.json_of("collect", "r.json", "--native", "native", *command)
        self.assertEqual(table["launches"][0]["values"], {"gld_throughput": 1.5 * 2**30, "ipc": 1.5})
        self.assertEqual(sorted(os.listdir(self.folder / "native")), ["group-1.nvprof", "group-2.nvprof"])


class Merge(Case):
    def merged(self, *files):
        table = self.json_of("merge", *files)
        self.assertEqual((len(table["launches"]), table["unmatched"]), (3, []))
        return table["launches"]

    def test_both_pages_of_ncu(self):
        launches = self.merged(CAPTURES / "ncu-csv-a.txt", CAPTURES / "ncu-csv-b.txt")
        self.assertEqual([each["values"]["dram__bytes.sum"] for each in launches], [4197376, 3072, 4197376])
        values = self.merged(CAPTURES / "ncu-raw-a.txt", CAPTURES / "ncu-csv-b.txt")[0]["values"]
        self.assertGreater(values["dram__bytes.sum"], 4e6)
        self.assertFalse(any(name.startswith("device__") for name in values))

    def test_files_that_a_spreadsheet_saved(self):
        for name in ("ncu-csv-a.txt", "ncu-raw-a.txt"):
            records = list(csv.reader((CAPTURES / name).read_text().splitlines()))
            width = max(map(len, records))
            for separator, encoding in ((";", "utf-8-sig"), ("\t", "utf-16"), (",", "cp1252")):
                text = io.StringIO()
                padded = [record + [""] * (width - len(record)) for record in [["Results"], []] + records + [[]]]
                csv.writer(text, delimiter=separator).writerows(padded)
                self.write("saved.csv", text.getvalue().encode(encoding))
                self.assertEqual(self.merged("saved.csv"), self.merged(CAPTURES / name))

    def test_mismatches_are_told(self):
        self.run_tool("merge", CAPTURES / "ncu-csv-a.txt", CAPTURES / "ncu-unknown-csv.txt")
        self.assertIn("2 unmatched launches", self.errors)
        self.run_tool("merge", CAPTURES / "ncu-csv-a.txt", CAPTURES / "ncu-raw-a.txt")
        self.assertIn("clashing", self.errors)

    def test_a_file_with_no_table_is_refused(self):
        self.refused("merge", self.write("notes", "no profiler ran\n"), saying="explain")
