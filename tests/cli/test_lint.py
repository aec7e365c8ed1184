"""check and group as the author of a tool uses them: several chips, a plan to commit, and each tool's format."""
import glob
import json
import os
import re
import shlex
import sys
import tomllib
import unittest

import real_cupti
from harness import BUILD, FIXTURES, ROOT, Case, needs_core, validated

REAL_NCU = os.environ.get("REAL_NCU", "")
STOCK_SETS = glob.glob(os.path.dirname(os.path.realpath(REAL_NCU or "/")) + "/../nsight-compute*/host/*/GpuMetrics/gh100.config")
READS = "dram__bytes_read.sum"
THROUGHPUT = "sm__throughput.avg.pct_of_peak_sustained_elapsed"
LIST = f"""WANTED = [
    "{READS}",
    "{THROUGHPUT}",
    "dram__byts.sum",
    "sm__inst_executed_pipe_fp16.sum",
    "nvlrx__bytes.sum",
    "sm__cycles_active.sum",
]
"""


def kinds_in(report):
    return {remark["listed_as"]: remark["kind"] for remark in reversed(report.get("review", {}).get("remarks", []))}


@needs_core
class Check(Case):
    def test_the_grid_says_what_is_wrong_where(self):
        self.write("wanted.py", LIST)
        text = self.run_tool("check", "--chip", "A100,RTX 5090", "--metrics", "@wanted.py", "--max-passes", 1, status=1)
        self.assertTrue(text.startswith("5 of 6 metrics in wanted.py do not work on every GPU."), text)
        self.assertEqual([re.split(r"  +", line.strip()) for line in text.split("\n\n")[1].splitlines()],
                         [["A100", "RTX 5090"], [":2", READS, "ok", "renamed"], [":3", THROUGHPUT, "5 passes", "8 passes"],
                          [":4", "dram__byts.sum", "wrong", "wrong"], [":5", "sm__inst_executed_pipe_fp16.sum", "ok", "none"],
                          [":6", "nvlrx__bytes.sum", "conflict", "none"]])
        self.assertRegex(text, rf"wanted.py:2: {READS}\n  RTX 5090: .*Substitute: dram__bytes_op_read.sum")

    def test_a_plan_is_checked_as_it_is_spelt(self):
        self.write("plan.toml", 'format = "metric-bisect/plan"\nversion = 1\nmode = "range"\n[chips.TU104]\n'
                                f'groups = [["DRAM__bytes.sum", "lts__t_bytes", "{READS}"]]\n')
        report, = self.json_of("check", "--plan", "plan.toml", status=1)["reports"]
        self.assertEqual({remark["metric"]: remark["substitute"] for remark in report["review"]["remarks"]},
                         {"DRAM__bytes.sum": "dram__bytes.sum", "lts__t_bytes": "lts__t_bytes.sum"})

    def test_a_limit_that_cupti_cannot_try_on_a_name_of_ncus_is_unchecked(self):
        name = f"breakdown:{THROUGHPUT}"
        report = self.json_of("check", "--chip", "H100", "--max-passes", 1, "--metrics", f"{READS},{name}")
        self.assertEqual(kinds_in(report), {name: "unchecked"})

    def test_a_formula_that_is_left_out_counts_once(self):
        self.run_tool("group", "--chip", "H100", "--metrics", f"flop_count_sp,{READS},flop_count_dp", "--max-passes", 1,
                      "--keep-together", f"flop_count_sp,{READS}", "--format", "list")
        self.assertIn("2 of 3 metrics are left out", self.errors)

    def test_a_saved_group_with_a_hidden_unit_is_not_given_to_papi(self):
        sure = "gpu__time_duration.sum,gpu__time_duration.max"
        for index, options in enumerate(([], ["--keep-together", sure])):
            self.run_tool("group", "--chip", "H100", "--metrics", sure + ",nvlrx__bytes.sum", "--max-passes", 1, *options,
                          "--out", f"{index}.json")
            self.refused("report", f"{index}.json", "--format", "papi", saying="group --format papi")

    def test_port_does_not_guess_at_a_name_that_the_old_chip_has_too(self):
        text = self.run_tool("port", "--metrics", "sm__dcc_requests.sum,launch__grid_size", "--from", "GB100", "--to", "A100",
                             status=1)
        self.assertIn("keeps 0, has another name for 0, and lacks 1. The list keeps 1 of ncu's own", text)

    def test_a_failure_stands_when_the_budget_ends_its_narrowing(self):
        report = self.json_of("check", "--chip", "H100", "--metrics", "dram__bytes,pcie__read_bytes", "--max-probes", 1, status=1)
        self.assertEqual(report["probes"]["run"], 1)

    def test_a_unit_that_devices_hide_is_only_a_warning(self):
        self.assertEqual(kinds_in(self.json_of("check", "--chip", "H100", "--metrics", "nvlrx__bytes")),
                         {"nvlrx__bytes": "often-hidden"})

    def test_check_group_and_port_agree_on_renames(self):
        names = f"{READS},sm__inst_executed_pipe_fp16.sum,ipc,DRAM_BYTES_WRITE_SUM"
        renamed = {READS: "dram__bytes_op_read.sum", "ipc": "smsp__inst_executed.avg.per_cycle_active",
                   "DRAM_BYTES_WRITE_SUM": "dram__bytes_op_write.sum"}
        remarks = self.json_of("check", "--chip", "GB202", "--metrics", names, status=1)["review"]["remarks"]
        self.assertEqual({each["metric"]: each["substitute"] for each in remarks if each["kind"] == "renamed"}, renamed)
        self.assertEqual(self.json_of("group", "--chip", "GB202", "--metrics", names)["plan"]["renamed"], renamed)
        self.assertIn("1 of 4 metrics is left out. 3 are renamed.", self.errors)
        ported = self.json_of("port", "--to", "GB202", "--metrics", names)["metrics"]
        self.assertEqual({each["name"]: each["successor"] for each in ported if each["fate"] == "renamed"}, renamed)

    def test_what_pm_sampling_lacks_has_a_substitute(self):
        name = "lts__t_sectors_op_read_lookup_miss"
        report = self.json_of("check", "--chip", "GB10", "--mode", "pm-sampling", "--metrics", name + ".sum", status=1)
        [remark] = report["review"]["remarks"]
        self.assertEqual((remark["kind"], remark["substitute"]), ("not-sampled", name + "_realtime.sum"))
        self.assertIn("made for sampling", remark["difference"])
        self.assertEqual(report["findings"][0]["nearest"], {name + ".sum": name + "_realtime.sum"})

    def test_ncus_own_names_are_unchecked_where_ncu_cannot_list_them(self):
        self.use_stand_ins()
        report = self.json_of("check", "--chip", "H100", "--metrics", "launch__bogus_name")
        self.assertEqual(kinds_in(report), {"launch__bogus_name": "unchecked"})

    @unittest.skipUnless(REAL_NCU, "set REAL_NCU")
    def test_ncus_own_names_are_checked_with_it(self):
        self.environment.update(PATH=f"{os.path.dirname(REAL_NCU)}:{os.environ['PATH']}", HOME=str(self.folder))
        names = "dram__bytes,launch__bogus_name,launch__grid_size,sm__maximum_warps_per_active_cycle_pct,section:Occupancy"
        report = self.json_of("check", "--chip", "H100", "--metrics", names, status=1)
        self.assertEqual([finding["metrics"] for finding in report["findings"]], [["launch__bogus_name"]])

    def test_all_is_each_chip_that_cupti_opens(self):
        document = self.json_of("check", "--chip", "all", "--metrics", "gpu__time_duration")
        self.refused("report", self.write("all.json", json.dumps(document)), saying="each of several chips")
        chips = [report["target"]["chip"] for report in document["reports"]]
        self.assertEqual(sorted(set(self.run_tool("list", "--chips").split()) - {"GV11B"}), chips)

    def test_a_word_that_was_not_read_is_in_the_first_line(self):
        self.write("m.py", f'M = ["{READS}", "gld_efficiency", my_name]\nPCIe # bytes pcie__read_bytes.sum\n')
        text = self.run_tool("check", "--chip", "H100", "--metrics", "@m.py")
        self.assertRegex(" ".join(text.split()), r"^ok: 1 metric .* but 2 names went unchecked.*m.py:1: gld_eff.*m.py:2: pcie__")

    def test_a_pattern_may_match_on_only_some_chips(self):
        pattern = "regex:^dram__bytes_read{1,2}$"
        target = ("--chip", "H100,RTX 5090", "--metrics")
        reports = self.json_of("check", *target, pattern, status=1)["reports"]
        self.assertEqual([kinds_in(report) for report in reports], [{}, {pattern: "not-on-chip"}])
        chips = tomllib.loads(self.run_tool("group", *target, "gpu__time_duration," + pattern, "--keep-together", pattern,
                                            "--format", "toml"))["chips"]
        self.assertEqual([(len(chip["groups"][0]), list(chip["left_out"])) for chip in chips.values()], [(2, []), (1, [pattern])])

    def test_nvprofs_name_is_not_wrong_where_its_successor_is_not_sampled(self):
        report = self.json_of("check", "--chip", "H100", "--mode", "pm-sampling", "--metrics", "flop_count_sp", status=1)
        self.assertEqual(kinds_in(report), {"flop_count_sp": "not-sampled"})

    def test_what_needs_one_chip_is_refused(self):
        for words, saying in ((["diagnose"], "only check and group"), (["group", "--format", "list"], "use --format toml"),
                              (["check", "--journal", "run"], "for one chip")):
            self.refused(*words, "--chip", "A100", "--chip", "H100", "--metrics", READS, saying=saying)


@needs_core
class Plans(Case):
    STORED = (FIXTURES / "format-1/plan.toml").read_text()

    def test_a_plan_is_the_same_on_every_run(self):
        self.write("wanted.py", LIST)
        command = ("group", "--chip", "A100,RTX 5090", "--metrics", "@wanted.py", "--max-passes", 1)
        text = self.run_tool(*command, "--format", "toml")
        self.assertIn("RTX 5090: 1 group. 4 of 6 metrics are left out. 1 is renamed.", self.errors)
        self.run_tool(*command, "--out", "plan.toml", "--jobs", 2)
        self.assertEqual(self.read("plan.toml"), text)
        self.assertEqual(tomllib.loads(text)["chips"]["GB202"]["groups"], [["dram__bytes_op_read.sum", "sm__cycles_active.sum"]])
        self.refused(*command, "--format", "toml", "--out", "wanted.py", saying="would be lost")

    def test_a_plan_with_no_group_replaces_none(self):
        self.write("plan.toml", self.STORED)
        command = ("group", "--chip", "H100", "--metrics", "dram__bytez.sum", "--out")
        self.run_tool(*command, "plan.toml", status=3)
        self.run_tool(*command, "report.json")
        self.run_tool("report", "report.json", "--format", "toml", "--out", "plan.toml")
        self.assertEqual(self.read("plan.toml"), self.STORED)

    def test_what_cannot_stay_together_is_named_and_a_chip_counts_once(self):
        pair = f"{READS},pcie__read_bytes.sum"
        text = " ".join(self.run_tool("group", "--chip", "H100,H200", "--metrics", pair + ",sm__cycles_active",
                                      "--keep-together", pair).split())
        self.assertIn("1 safe group for 3 metrics, on 2 GPUs with 1 chip.", text)
        self.assertIn(f"Left out: {READS}, pcie__read_bytes.sum. They cannot be collected with", text)

    def test_the_stored_plan_passes_however_it_was_saved(self):
        self.write("plan", self.STORED.replace("\n", "\r\n").encode("utf-16"))
        reports = self.json_of("check", "--plan", "plan")["reports"]
        self.assertEqual([(report["target"]["chip"], len(report["plan"]["groups"])) for report in reports],
                         [("GA100", 2), ("GB202", 1)])

    def test_a_group_that_no_longer_passes_fails_the_check(self):
        spoilt = self.STORED.replace('    "dram__bytes_op_read.sum",', f'    "{THROUGHPUT}",')
        self.write("plan", spoilt)
        line = spoilt.splitlines().index(f'    "{THROUGHPUT}",') + 1
        self.assertIn(f"plan:{line}: {THROUGHPUT}\n  GB202: Alone", self.run_tool("check", "--plan", "plan", status=1))
        self.run_tool("check", "--plan", "plan", "--chip", "A100")

    def test_a_damaged_plan_is_refused_with_its_line(self):
        for old, new, saying in (("version = 1", "version = 2", "plan:3: this version"), ("max_passes", "max_pass", "plan:5:"),
                                 ("groups = [\n", "groups = [1,\n", "must be an array"), ("[chips", "[[chips", "Mend the TOML")):
            self.write("plan", self.STORED.replace(old, new))
            self.refused("check", "--plan", "plan", saying=saying)


@needs_core
class Formats(Case):
    def exported(self, tool, *names):
        return self.run_tool("group", "--chip", "GH100", "--metrics", ",".join(names), "--format", tool, "--dir", "a dir")

    def test_papi_gets_one_pass_and_thirty_events_in_its_own_spelling(self):
        names = [f"{unit}__cycles_{state}.{rollup}" for unit in ("sm", "lts", "l1tex", "dram", "gpc")
                 for state in ("active", "elapsed") for rollup in ("sum", "avg", "min", "max")]
        names += ["l1tex__t_sector_hit_rate.pct", "dram__bytes.sum.per_second", "pcie__read_bytes.sum", "nvlrx__bytes.sum"]
        lines = self.exported("papi", *names, THROUGHPUT, "ctc__rx_bytes.sum").splitlines()
        self.assertIn("2 of 46 metrics are left out", self.errors)
        self.assertEqual(max(len(line.split(",")) for line in lines), 30)
        self.assertIn("cuda:::nvlrx__bytes:stat=sum:device=0", lines)
        for event in ("cuda:::l1tex__t_sector_hit_rate:stat=pct:device=0", "cuda:::dram__bytes.per_second:stat=sum:device=0"):
            self.assertIn(event, ",".join(lines).split(","))
        groups = [re.sub(r"cuda:::(\w+)([\w.]*):stat=(\w+):device=0", r"\1.\3\2", line).split(",") for line in lines]
        self.assertCountEqual(sum(groups, []), names)
        self.assertEqual({real_cupti.passes("GH100", group) for group in groups}, {1})

    def test_likwid_gets_a_file_for_each_group_with_the_names_that_it_has(self):
        commands = self.exported("likwid", READS, "l1tex__t_sector_hit_rate.pct", "pcie__read_bytes", READS + ".per_second")
        self.assertIn("1 of 4 metrics is left out", self.errors)
        files = [self.read(f"a dir/{name}.txt") for name in re.findall(r"-W (\w+)", commands)]
        self.assertEqual([text.split("EVENTSET\n")[1].split("\n\n")[0] for text in files],
                         ["GPU0 DRAM_BYTES_READ_SUM\nGPU1 L1TEX_T_SECTOR_HIT_RATE_PCT", "GPU0 PCIE_READ_BYTES_SUM"])

    def metric_sets(self, *names):
        paths = [shlex.split(line)[3].split("file:")[1] for line in self.exported("nsys", *names).splitlines()]
        return {path: self.read(path) for path in paths}

    def test_nsys_gets_sets_that_pm_sampling_can_configure(self):
        sets = self.metric_sets(READS, READS + ".per_second", "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum")
        self.assertRegex(self.errors, r"(?s)not for PM sampling.*1 of 3 metrics is left out.*not run with nsys")
        self.assertEqual(re.findall(r"(?:alias|chips|id|suffix): (.*)", sets["a dir/gh100-group1.config"]),
                         ["gh100-group1", "[GH100]", "dram__bytes_read", ".sum", ".sum.per_second"])
        self.refused("group", "--metrics", READS, "--format", "nsys", saying="without a GPU")

    @unittest.skipUnless(STOCK_SETS, "no real ncu, which holds nsys. Set REAL_NCU to conda-forge's")
    def test_a_metric_set_has_the_layout_of_nsyss_own(self):
        def keys(text):
            return set(re.findall(r"(?m)^[ -]*\w+:", text))

        with open(STOCK_SETS[0]) as file:
            stock = file.read()
        known = real_cupti.metrics_of("GH100", sampling=True)
        [ours] = self.metric_sets(*[name for name in re.findall(r"id: ((?:dram|sm)__\w+)", stock) if name in known]).values()
        self.assertEqual(keys(stock) - keys(ours), {"    description:", "    displayHeightScale:", "    schedulingRule:",
                                                    "      multiplier:"})
        self.assertLessEqual(keys(ours), keys(stock))
        self.assertEqual(*(re.findall(r"(?m)^version: .*", text) for text in (ours, stock)))

    def test_a_saved_report_is_exported_only_if_it_is_within_the_limits(self):
        self.run_tool("group", "--chip", "GH100", "--metrics", THROUGHPUT, "--out", "report.json")
        self.refused("report", "report.json", "--format", "papi", saying="group --format papi")
        plan = tomllib.loads(self.run_tool("report", "report.json", "--format", "toml"))
        self.assertEqual(plan["chips"]["GH100"]["groups"], [[THROUGHPUT]])


@needs_core
class FromPython(Case):
    def python(self, *words):
        self.environment.update(PATH=f"{BUILD}:{os.environ['PATH']}", PYTHONPATH=str(ROOT / "python"))
        return self.shell(shlex.join([sys.executable, *words]))

    def test_the_module_returns_the_programs_json(self):
        self.write("wanted.py", LIST)
        answers = json.loads(self.python("-c", f"""if True:
            import json, pathlib, metric_bisect as mb
            checked = mb.check(["{READS}"], chip=["A100", "RTX 5090"])
            try:
                mb.check("{READS}", chip="H1000")
            except mb.Error as error:
                print(json.dumps([[report["verdict"] for report in checked["reports"]], error.status,
                                  len(mb.group(pathlib.Path("wanted.py"), chip="A100", max_passes=1)["plan"]["groups"]),
                                  mb.explain(text="Given GPU eventset requires multiple passes.")["logs"][0]["verdict"]]))"""))
        self.assertEqual(answers, [["ok", "bad-metric"], 2, 2, "metric-conflict"])
        self.assertEqual(self.python("-m", "metric_bisect", "--version"), self.run_tool("--version"))

    def test_flat_names_are_one_set_and_a_list_of_one_chip_gives_reports(self):
        pair = [READS, "pcie__read_bytes.sum"]
        document = validated(self.python("-c", f"""if True:
            import json, metric_bisect as mb
            print(json.dumps(mb.group({pair}, chip=["H100"], keep_together={pair})))"""))
        self.assertEqual([report["keep_together"] for report in document["reports"]], [[pair]])

    def test_the_hook_runs_as_the_manual_sets_it_up(self):
        entry = re.search(r"entry: metric-bisect (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text())[1]
        words = re.search(r"args: \[(.*)\]", (ROOT / "docs/groups.md").read_text())[1].split(", ")
        self.write("plan.toml", Plans.STORED)
        self.assertIn("groups passed", self.run_tool(entry, *words))
