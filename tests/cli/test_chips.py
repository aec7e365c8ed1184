"""Whole chips on the real CUPTI, with no GPU."""
from harness import H200_IMAGE, Case, excluded, group_sizes, needs_core

# Found by brute force with CUPTI 13.0: metrics that fail alone, the smaller group, and the budget of probes.
KNOWN = {"GA100": (0, 33, 30), "GH100": (1, 58, 55), "GB202": (34, 7, 220), "AD102": (0, 7, 30), "GB100": (1, 62, 55)}


@needs_core
class Chips(Case):
    def setUp(self):
        super().setUp()
        if self.diagnose("--chip", "GH100", "--metrics", "dram__bytes")["target"]["profiler_version"] != "13.0":
            self.skipTest("the expected answers are CUPTI 13.0's")

    def diagnose(self, *target):
        return self.json_of("diagnose", *target)

    def test_answers_and_probe_counts(self):
        for chip, (alone, smaller, budget) in KNOWN.items():
            with self.subTest(chip):
                report = self.diagnose("--chip", chip)
                self.assertEqual(report["verdict"], "metric-conflict")
                self.assertEqual(group_sizes(report), [len(report["metrics"]) - alone - smaller, smaller])
                self.assertEqual(len(excluded(report)), alone)
                self.assertEqual(report["plan"]["lower_bound"], 2)
                self.assertLessEqual(report["probes"]["run"], budget)
                pair = report["findings"][0]["minimal_set"]
                self.run_tool("check", "--chip", chip, "--metrics", ",".join(pair), status=1)
                for metric in pair:
                    self.run_tool("check", "--chip", chip, "--metrics", metric)

    def test_an_image_changes_the_answer_and_travels_in_the_report(self):
        report = self.diagnose("--chip", "H200", "--availability", H200_IMAGE, "--out", "theirs.json")
        self.assertEqual((group_sizes(report), len(excluded(report))), ([3583, 10], 57))
        self.assertLessEqual(report["probes"]["run"], 150)
        self.assertEqual(self.diagnose("--like", "theirs.json")["plan"], report["plan"])

    def test_chips_that_cupti_cannot_open_name_another_profiler(self):
        for chip in ("GP100", "P100", "GV11B"):
            report = self.diagnose("--chip", chip)
            self.assertEqual(report["verdict"], "unsupported-gpu")
            self.assertNotIn("plan", report)
            self.assertIn("nvprof", report["findings"][0]["fixes"][0])

    def test_single_pass_groups(self):
        self.write("list", "\n".join(self.run_tool("list", "--chip", "GH100").split()[::40]))
        report = self.json_of("group", "--chip", "GH100", "--metrics", "@list", "--max-passes", 1, "--jobs", 2)
        self.assertEqual({group["passes"] for group in report["plan"]["groups"]}, {1})
        self.assertEqual(sum(group_sizes(report)) + len(excluded(report)), 92)
