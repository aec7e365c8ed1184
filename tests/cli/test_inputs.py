"""Exports, metric lists, GPU names and logs in the forms that people really have."""
import csv
import glob
import os
import shutil
import subprocess
import unittest

from harness import Case, needs_core, rows_of

REAL_NCU = os.environ.get("REAL_NCU") or shutil.which("ncu")
SAMPLES = glob.glob(os.path.dirname(os.path.realpath(REAL_NCU or "/")) + "/../nsight-compute*/extras/samples/*/*.ncu-rep")


class Exports(Case):
    def merged(self, *texts):
        paths = [self.write(f"{i}.txt", text) for i, text in enumerate(texts)]
        rows = rows_of(self.run_tool("merge", *paths))
        self.assertNotIn("Missed", self.errors)
        return rows

    def test_nsyss_tables_of_launches(self):
        heading = "Start (ns)|Duration (ns)|CorrId|GrdX|GrdY|GrdZ|BlkX|BlkY|BlkZ|Reg/Trd|Bytes (MB)|Device|Strm|Name".split("|")
        table = [heading, ["900", "1,500", "7", *[""] * 7, "4.194", "NVIDIA L4 (0)", "7", "[CUDA memcpy Host-to-Device]"],
                 ["5,000", "61,000", "9", "4,096", "2", "1", "256", "1", "1", "30", "", "NVIDIA L4 (0)", "7", "shift(int, int)"],
                 ["99,000", "900", "11", "8", "1", "1", "32", "1", "1", "16", "", "NVIDIA L4 (0)", "7", "scale(int)"]]
        widths = [max(map(len, column)) for column in zip(*table)]
        lines = [heading, ["-" * width for width in widths], *table[1:]]
        as_text = "".join(" " + "  ".join(map(str.rjust, row, widths)) + "\n" for row in lines)
        as_csv = "\r\n".join(",".join(f'"{cell}"' if "(" in cell else cell.replace(",", "") for cell in row) for row in table)
        with_calls = ("API Start (ns),Kernel Dur (ns),DevId,GridXYZ,BlockXYZ,Kernel Name\n"
                      '1,61000,0,4096    2    1, 256    1    1,"shift(int, int)"\n'
                      '2,900,0,   8    1    1,  32    1    1,scale(int)\n')
        for export in (as_text, as_csv, with_calls):
            self.assertEqual([(row["kernel"], row["grid"], row["block"], row["Duration"], row["unit:Duration"])
                              for row in self.merged("Processing [a.sqlite]\n" + export)],
                             [("shift(int, int)", "(4096, 2, 1)", "(256, 1, 1)", "61000", "ns"),
                              ("scale(int)", "(8, 1, 1)", "(32, 1, 1)", "900", "ns")])

    def test_nvprofs_text_has_decimal_marks_only(self):
        [row] = self.merged("Start  Duration  Grid Size  Block Size  Regs*  SSMem*  DSMem*  Device  Context  Stream  Name\n"
                            "1.0000ms  12.345us  (8 1 1)  (32 1 1)  16  0B  0B  Tesla P100 (0)  1  7  k(int) [5]\n")
        self.assertEqual(row["Duration"], "12345")

    def test_a_metric_with_no_values_is_named(self):
        self.merged('"ID","Kernel Name","Context","a__b.sum","c__d.sum"\n"0","k","1","5","n/a"\n')
        self.assertRegex(self.errors, "no value in any row for 1 metric: c__d.sum")

    def test_the_window_exports_in_both_directions(self):
        table = [["ID", "0", "1"], ["Function Name", "a", "b"], ["Device Name", "NVIDIA L4", "NVIDIA L4"],
                 ["Grid Size", "8,    2,    1", "4,    1,    1"], ["Block Size [block]", "  64,  1,  1", "32, 1, 1"],
                 ["gpu__time_duration.sum [us]", "741.86", "2.5"], ["derived__x [thread]", "27770 {929}", "5 {1}"]]
        for layout in (table, list(zip(*table))):
            with open(self.folder / "gui.csv", "w", encoding="utf-8-sig", newline="") as file:
                csv.writer(file).writerows(layout)
            rows = rows_of(self.run_tool("merge", "gui.csv"))
            self.assertEqual([(row["kernel"], row["grid"], row["gpu__time_duration.sum"], row["derived__x"]) for row in rows],
                             [("a", "(8, 2, 1)", "741860", "27770"), ("b", "(4, 1, 1)", "2500", "5")])

    def test_ncus_text(self):
        text = """Result: 42
[7] app@127.0.0.1
  void k<1>(float *, int) (64, 64, 1)x(16, 16, 1), Context 1, Stream 7, Device 0, CC 8.6
    Section: Speed
    -------------- ----------- ------------
    Metric Name    Metric Unit Metric Value
    -------------- ----------- ------------
    Elapsed Cycles       cycle       30,221
    Duration                us        31.87
    Grid Size                         4,096
    -------------- ----------- ------------

    OPT   This kernel has 3 problems
"""
        for spaced in (text, "\n".join(" ".join(line.split()) for line in text.splitlines())):
            [row] = self.merged(spaced)
            self.assertEqual([row[name] for name in ("kernel", "Speed: Duration", "Speed: Elapsed Cycles", "Speed: Grid Size")],
                             ["void k<1>(float *, int)", "31870", "30221", "4096"])

    def test_nvprofs_summary_as_csv_and_text_joins_its_metrics(self):
        as_csv = ('"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n,%,ms,,ms,us,ms,\n'
                  '"GPU activities",60.0,2.5,100,0.025000,24.000000,0.027000,"k(int)"\n'
                  '"GPU activities",40.0,1.0,1,1.0,1000.0,1.0,"[CUDA memcpy HtoD]"\n'
                  '"API calls",9.0,1.0,1,1.0,1.0,1.0,"cudaMalloc"\n')
        as_text = ("            Type  Time(%)      Time     Calls       Avg       Min       Max  Name\n"
                   " GPU activities:   60.00%  2.5000ms       100  25.000us  24.000us  27.000us  k(int)\n"
                   "      API calls:    9.00%  1.0000ms         1  1.0000ms  1.0000ms  1.0000ms  cudaMalloc\n")
        metrics = ("Invocations     Metric Name     Metric Description     Min     Max     Avg\n"
                   'Device "Tesla P100 (0)"\n    Kernel: k(int)\n'
                   "        100     ipc     Executed IPC     0.500000     1.500000     1.250000\n")
        for summary in (as_csv, as_text):
            [row] = self.merged(summary, metrics)
            self.assertEqual([row[name] for name in ("kernel", "invocations", "Duration", "Duration (min)", "ipc")],
                             ["k(int)", "100", "25000", "24000", "1.25"])

    def test_a_table_that_the_program_prints_is_no_part_of_the_export(self):
        own = "ID,Kernel Name,ms\n0,mine,5\nDevice,Kernel,Time\n"
        export = '"ID","Process ID","Kernel Name","a__b.sum"\n"","","","byte"\n"0","7","k","12"\n'
        for text in (own + export, export + own):
            self.assertEqual([(row["kernel"], row["a__b.sum"]) for row in rows_of(self.run_tool("merge", self.write("a", text)))],
                             [("k", "12")])

    def test_a_report_needs_ncu(self):
        self.write("a.ncu-rep", b"NVR\0")
        self.refused("merge", "a.ncu-rep", "--profiler-path", "/nowhere", saying="only ncu can read")


@unittest.skipUnless(SAMPLES, "no real ncu with its samples. Set REAL_NCU to conda-forge's")
class RealNcu(Case):
    def export(self, *options):
        text = subprocess.run([REAL_NCU, "--import", SAMPLES[0], *options], capture_output=True, text=True, check=True).stdout
        return self.write("export", text)

    def test_every_layout_gives_the_reports_own_time(self):
        [report] = rows_of(self.run_tool("merge", SAMPLES[0], "--profiler-path", REAL_NCU))
        for layout in ("--page raw", "", "--print-details all", "--print-summary per-kernel"):
            for as_csv in ([], ["--csv"]):
                with self.subTest(layout=layout, as_csv=as_csv):
                    [row] = rows_of(self.run_tool("merge", self.export(*layout.split(), *as_csv, "--print-units", "base")))
                    self.assertNotIn("Missed", self.errors)
                    times = {value for name, value in row.items() if not name.startswith(("unit:", "run:"))
                             and (name == "gpu__time_duration.sum" or name.endswith(": Duration"))}
                    self.assertEqual((times, row["grid"]), ({report["gpu__time_duration.sum"]}, report["grid"]))

    def test_pages_with_no_launches_are_refused_by_name(self):
        for page in ("source", "session"):
            self.refused("merge", self.export("--page", page, "--csv"), saying=f"{page} page")

    def test_every_option_of_its_help_is_read(self):
        self.write("app", "#!/bin/sh\n", executable=True)
        for option in ("--section-folder . --call-stack", "--null-stdin --nvtx-exclude a --nvtx"):
            report = self.json_of("diagnose", "--max-probes", 1, "--", REAL_NCU, "--clock-control", "none", *option.split(),
                                  "./app", "x", status=3)
            self.assertEqual(report["target"]["program"], ["./app", "x"])
            self.assertNotEqual(report["probes"]["log"][0].get("rule"), "ncu-bad-option")


@needs_core
class Lists(Case):
    def listed(self, text):
        return self.run_tool("list", "--chip", "GH100", "--metrics", f"@{self.write('list', text)}").split()

    def test_names_are_taken_out_of_syntax(self):
        for text in ('export M="dram__bytes.sum,\\\nsm__cycles_active.avg"\n',
                     'm="dram__bytes.sum,"\nm+="sm__cycles_active.avg"\nncu --metrics $m ./my_app\n',
                     "NCU_METRICS: list[str] = [  # what we need\n  'dram__bytes.sum',\n  'sm__cycles_active.avg',\n]\n",
                     '{"name": "my_list", "metrics": {"dram__bytes.sum": "DRAM", "sm__cycles_active.avg": 2}}',
                     "profile:\n  metric_names:\n    - dram__bytes.sum\n    - sm__cycles_active.avg\n",
                     'Identifier: "Mine"\nMetrics {\n  Label: "a__b"\n  Name: "dram__bytes.sum"\n}\n'
                     'Metrics { Name: "sm__cycles_active.avg" }\n',
                     "cuda:::dram__bytes.sum:device=0\ncuda:::sm__cycles_active:stat=avg\n",
                     "SHORT Mine\nEVENTSET\nGPU0 DRAM_BYTES_SUM\nGPU1 SM_CYCLES_ACTIVE_AVG\nMETRICS\nRuntime [s] time\n",
                     "CUPTI_PROFILER_METRICS=dram__bytes.sum,sm__cycles_active.avg\n"):
            with self.subTest(text):
                self.assertEqual(self.listed(text), ["dram__bytes.sum", "sm__cycles_active.avg"])
        self.assertIn("ignored: CUPTI_PROFILER_METRICS", self.errors)

    def test_names_stay_opaque_with_run(self):
        self.write("list", "a=1\n[b]\n")
        self.assertEqual(self.json_of("group", "--metrics", "@list", "--run", "true")["metrics"], ["[b]", "a=1"])

    def test_ncus_own_names_are_kept_for_it(self):
        lines = self.run_tool("group", "--chip", "GH100", "--metrics", "dram__bytes,launch__grid_size,section:Occupancy",
                              "--format", "ncu")
        self.assertIn("--section Occupancy --metrics dram__bytes.sum,launch__grid_size", lines)

    def test_a_name_is_suggested_only_if_it_is_likely_to_mean_the_same(self):
        wanted = {"sm__inst_executed_pipe_fp16.sum": "sm__inst_executed_pipe_fma_type_fp16.sum",
                  "dram__byts.sum": "dram__bytes.sum", "dram__bytes.sun": "dram__bytes.sum",
                  "system_read_transactions": "lts__t_sectors_aperture_sysmem_op_read.sum",
                  "sm__nonsense.sum": None, "dram__bytes_hit.sum": None, "cf_issued": None}
        report = self.json_of("diagnose", "--chip", "GH100", "--metrics", ",".join(wanted))
        [finding] = report["findings"]
        self.assertEqual({name: finding["nearest"].get(name) for name in wanted}, wanted)
        self.assertEqual(finding["documented"], ["cf_issued", "system_read_transactions"])

    def test_a_list_moves_to_another_chip(self):
        names = "dram__bytes,sm__inst_executed_pipe_fp16,ipc,launch__grid_size,sm__nonsense.sum"
        ported = self.json_of("port", "--metrics", names, "--from", "A100", "--to", "H100", "--out", "new.txt", status=1)
        self.assertEqual([metric["fate"] for metric in ported["metrics"]], ["stays", "guessed", "renamed", "only-ncu", "gone"])
        self.assertEqual(self.json_of("check", "--chip", "H100", "--metrics", "@new.txt")["metrics"],
                         ["dram__bytes.sum", "sm__inst_executed_pipe_fma_type_fp16.sum",
                          "smsp__inst_executed.avg.per_cycle_active"])

    def test_details(self):
        [details] = self.json_of("list", "--chip", "GH100", "--metrics", "lts__t_sector_hit_rate.pct", "--details")["details"]
        self.assertEqual((details["unit"], details["passes"]), ("%", 2))
        self.assertIn("hit", details["description"])

    def test_an_ambiguous_gpu_asks_which_chip(self):
        self.refused("list", "--chip", "RTX 6000", saying="TU102, AD102")


class Logs(Case):
    def explained(self, text):
        return self.json_of("explain", "-", stdin=text, status=None)["logs"][0]

    def test_a_failure_that_no_rule_knows_is_never_ok(self):
        for line in ('==PROF== Profiling "scale" - 7: 0%....50%..', "(EngineCore_0 pid=9) ERROR 05-16 11:30:43 [a.py:3] it broke",
                     "[rank3]: Assertion `n > 0' failed.", "2026-01-02T03:04:05.1Z stderr F Killed",
                     "(Worker pid=11, ip=192.0.2.1) Check failed: n > 0"):
            with self.subTest(line):
                log = self.explained(f"starting\n{line}\n")
                self.assertEqual((log["verdict"], log["findings"][0]["line"]), ("unknown", 2))

    def test_a_warning_that_the_run_got_past_is_no_failure(self):
        warning = "==WARNING== Unable to access the following metric: ctc__rx_bytes.sum.\n"
        self.assertEqual(self.explained(warning)["verdict"], "ok")
        self.assertEqual(self.explained(warning + "==ERROR== The flux capacitor is empty.\n")["verdict"], "unknown")

    def test_advice_fits_the_tool_and_the_code(self):
        for line, wanted, unwanted, has_next in (
                ("NVRM: Xid (PCI:0000:3b:00): 119, Timeout waiting for GSP", "NVreg_EnableGpuFirmware", "sanitizer", False),
                ("cuptiSubscribe failed with error 39", "one CUPTI client", "DCGM", False),
                ("RuntimeError: CUDA error: out of memory", "smaller input", "--replay-mode", False),
                ("==ERROR== Unhandled C++ exception: bad allocation", "--replay-mode application", "SCOREP", True),
                ("CUDA error 802", "fabricmanager", "--gpus", True),
                ("==WARNING== No kernels were profiled.\nAvailable Kernels:\n1. fill\n2. gemm", "fill, gemm", "child", True)):
            with self.subTest(line):
                log = self.explained(line + "\n")
                advice = " ".join(log["findings"][0]["fixes"])
                self.assertIn(wanted, advice)
                self.assertNotIn(unwanted, advice)
                self.assertEqual("next_command" in log, has_next)
