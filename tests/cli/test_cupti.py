"""Short lists on the real CUPTI, and the faults that need a stand-in round it."""
import os
import pty
import unittest

from harness import CAPTURES, H200_IMAGE, HAS_GPU, Case, excluded, group_sizes, needs_core

CHIP = ("--chip", "gh100")
CONFLICT = "dram__bytes.sum,pcie__read_bytes.sum"


@needs_core
class Lists(Case):
    def test_specs_mix(self):
        self.write("more", "\ufeffMy list\r\nsm__cycles_elapsed\r\n".encode("utf-16-le"))
        names = self.run_tool("list", *CHIP, "--metrics", "DRAM__bytes\u200b , regex:^pcie__(read|x{1,2})_bytes$,@more")
        self.assertEqual(names.split(), ["dram__bytes.sum", "pcie__read_bytes.sum", "sm__cycles_elapsed.sum"])

    def test_saved_ncu_tables_are_lists(self):
        for name in ("ncu-query-head.txt", "ncu-query-csv-head.txt"):
            names = self.json_of("list", *CHIP, "--metrics", f"@{CAPTURES / name}")["metrics"]
            self.assertEqual(len(names), sum("__" in line for line in (CAPTURES / name).read_text().splitlines()))

    def test_misspellings_get_the_nearest_name(self):
        self.refused("list", "--chip", "GH10O", saying="Did you mean GH100?")
        self.refused("list", *CHIP, "--metrics", "dram__byts", saying="dram__bytes.sum")
        report = self.json_of("diagnose", *CHIP, "--metrics", "dram__byts.sum,ipc,sm__cycles_elapsed")
        self.assertEqual(report["verdict"], "bad-metric")
        self.assertEqual(report["findings"][0]["nearest"],
                         {"dram__byts.sum": "dram__bytes.sum", "ipc": "smsp__inst_executed.avg.per_cycle_active"})

    def test_chips_are_listed(self):
        self.assertIn("GH100", self.json_of("list", "--chips")["chips"])


@needs_core
class Probes(Case):
    def test_a_list_of_only_bad_metrics_is_not_a_bad_machine(self):
        report = self.json_of("diagnose", *CHIP, "--availability", H200_IMAGE, "--metrics", "nvlrx__bytes,nvltx__bytes")
        self.assertEqual((report["verdict"], group_sizes(report), len(excluded(report))), ("bad-metric", [], 2))

    def test_a_wrong_or_damaged_image_blames_no_metric(self):
        self.refused("diagnose", "--chip", "GA100", "--availability", H200_IMAGE, saying="from a GH100")
        for content in (H200_IMAGE.read_bytes()[:50], H200_IMAGE.read_bytes()[:200], b"some text\n" * 50):
            self.write("image", content)
            self.refused("diagnose", *CHIP, "--availability", "image", saying="damaged")

    def test_check_names_what_the_device_hides(self):
        self.assertEqual(self.json_of("check", *CHIP, "--metrics", "dram__bytes")["probes"]["run"], 1)
        report = self.json_of("check", *CHIP, "--availability", H200_IMAGE, "--metrics", "nvlrx__bytes,dram__bytes",
                              status=1)
        self.assertEqual([finding["metrics"] for finding in report["findings"]], [["nvlrx__bytes.sum"]])
        self.assertIn("this device hides it", report["review"]["remarks"][0]["reason"])

    def test_pm_sampling_allows_one_pass(self):
        report = self.json_of("group", *CHIP, "--mode", "pm-sampling", "--metrics", "regex:^lts__")
        self.assertEqual({group["passes"] for group in report["plan"]["groups"]}, {1})

    def test_a_worker_that_crashes_or_hangs_is_survived(self):
        cupti = self.use_faulty_gpu(crash="dram__bytes_read.sum", hang="dram__bytes_write.sum")
        report = self.json_of("diagnose", *CHIP, *cupti, "--timeout", 2, "--metrics", "regex:^dram__bytes")
        self.assertEqual({each["rule"]: each["metrics"] for each in report["findings"]},
                         {"signal": ["dram__bytes_read.sum"], "timeout": ["dram__bytes_write.sum"]})

    def test_findings_are_tried_on_other_versions(self):
        cupti = self.use_faulty_gpu(crash="dram__bytes.sum")
        report = self.json_of("diagnose", *CHIP, *cupti, "--cupti", os.environ["CUPTI_LIBRARY"], "--metrics", CONFLICT)
        self.assertEqual([each["outcome"] for each in report["findings"][0]["versions"]], ["fail", "pass"])

    def test_the_markdown_reproducer_compiles_and_fails(self):
        self.run_tool("diagnose", *CHIP, "--availability", H200_IMAGE, "--metrics", "nvlrx__bytes", "--out", "r.json")
        self.write("repro.cpp", self.run_tool("report", "r.json", "--format=markdown").split("```cpp")[1].split("```")[0])
        includes = " ".join(f"-I{folder}" for folder in os.environ["CUPTI_INCLUDE"].split(":"))
        self.shell(f'"$CXX" repro.cpp {includes} "$CUPTI_LIBRARY" -Wl,-rpath,"$(dirname "$CUPTI_LIBRARY")"')
        self.assertIn(": 999", self.shell(f"! ./a.out {H200_IMAGE}"))

    def test_progress_shows_on_a_terminal_only(self):
        ours, theirs = pty.openpty()
        self.run_tool("check", *CHIP, "--metrics", "dram__bytes", stderr=theirs)
        self.assertIn(b"probe 1", os.read(ours, 1000))
        self.run_tool("check", *CHIP, "--metrics", "dram__bytes")
        self.assertEqual(self.errors, "")


@needs_core
@unittest.skipIf(HAS_GPU, "these need a machine with no driver")
class Machines(Case):
    def test_no_driver(self):
        self.assertIn("diagnose --chip", self.run_tool("diagnose"))
        self.assertEqual(self.json_of("diagnose")["verdict"], "setup")
        self.assertEqual(self.json_of("doctor", status=1)["verdict"], "setup")

    def test_doctor_names_a_missing_nvperf(self):
        cupti = self.use_faulty_gpu(chips="GH100")
        self.assertNotIn("libnvperf_host.so", self.run_tool("doctor", *cupti))
        self.shell(f"mkdir slim && cp {cupti[1]}/libcupti.so.99 slim")
        self.assertIn("libnvperf_host.so: it is missing", self.run_tool("doctor", "--cupti", "slim", status=None))

    def test_closed_or_busy_counters_blame_no_metric(self):
        for result, verdict in (("35", "permission"), ("26", "busy"), ("15", "version-mismatch")):
            cupti = self.use_faulty_gpu(chips="GH100", result=result)
            self.assertEqual(self.json_of("diagnose", *cupti)["verdict"], verdict)
            self.assertEqual(self.json_of("doctor", *cupti, status=1)["verdict"], verdict)

    def test_an_old_device_gets_the_profiler_that_supports_it(self):
        for result in ("0", "27"):
            finding = self.json_of("diagnose", *self.use_faulty_gpu(chips="GP100", result=result))["findings"][0]
            self.assertEqual(finding["category"], "unsupported-gpu")
            self.assertIn("nvprof", finding["fixes"][0])

    def test_a_mix_of_chips_and_a_missing_device_are_refused(self):
        cupti = self.use_faulty_gpu(chips="GH100 GA100")
        self.refused("diagnose", *cupti, "--device", "0,1", saying="identical")
        self.refused("diagnose", *cupti, "--device", "2", saying="no device 2")

    def test_doctor_looks_at_every_device(self):
        checks = self.json_of("doctor", *self.use_faulty_gpu(chips="GH100 GP100", result="35"), status=1)["checks"]
        blockers = {check["name"]: check["category"] for check in checks if check["status"] == "blocker"}
        self.assertEqual(blockers["device 0 with cupti"], "permission")
        self.assertEqual(blockers["device 1 profilers"], "unsupported-gpu")

    def test_doctor_checks_the_folders_of_ncu(self):
        self.use_stand_ins()
        self.environment["HOME"] = str(self.folder / "missing")
        checks = {check["name"]: check["status"] for check in self.json_of("doctor", status=1)["checks"]}
        self.assertEqual((checks["ncu lock"], checks["ncu home"]), ("ok", "warning"))
