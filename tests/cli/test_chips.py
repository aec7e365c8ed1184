"""Whole chips on the real CUPTI, with no GPU."""
import json
import re
import subprocess
import unittest

import real_cupti
from harness import H200_IMAGE, PROGRAM, Case, excluded, group_sizes, needs_core

# Found by brute force with CUPTI 13.0: metrics that fail alone, the smaller group, and the budget of probes.
KNOWN = {"GA100": (0, 33, 30), "GH100": (1, 58, 55), "GB202": (34, 7, 220), "AD102": (0, 7, 30), "GB100": (1, 62, 55)}
# CUPTI takes seconds over each set that holds these, and GB202's search has many such sets. They are left out of
# that search, and then shown to fit its larger group in one probe.
SLOW = {"GB202": r"(l1tex|syslts)__t_(?!.*realtime)"}


@needs_core
class Chips(Case):
    @classmethod
    def setUpClass(cls):
        report = subprocess.check_output([PROGRAM, "check", "--json", "--chip", "GH100", "--metrics", "dram__bytes"])
        if json.loads(report)["target"]["profiler_version"] != "13.0":
            raise unittest.SkipTest("the expected answers are CUPTI 13.0's")

    def diagnose(self, *target):
        return self.json_of("diagnose", *target)

    def test_answers_and_probe_counts(self):
        for chip, (alone, smaller, budget) in KNOWN.items():
            with self.subTest(chip):
                names = [base + suffixes[0] for base, suffixes in real_cupti.metrics_of(chip).items()]
                slow = {name for name in names if chip in SLOW and re.match(SLOW[chip], name)}
                self.write("list", "\n".join(sorted(set(names) - slow)))
                report = self.diagnose("--chip", chip, *(["--metrics", "@list"] if slow else []))
                self.assertEqual(report["verdict"], "metric-conflict")
                self.assertEqual(group_sizes(report), [len(names) - len(slow) - alone - smaller, smaller])
                self.assertEqual(len(excluded(report)), alone)
                self.assertEqual(report["plan"]["lower_bound"], 2)
                self.assertLessEqual(report["probes"]["run"], budget)
                if slow:
                    self.assertTrue(real_cupti.passes(chip, [*report["plan"]["groups"][0]["metrics"], *slow]))
                pair = report["findings"][0]["minimal_set"]
                self.assertIsNone(real_cupti.passes(chip, pair))
                self.assertTrue(all(real_cupti.passes(chip, [metric]) for metric in pair))

    def test_an_image_changes_the_answer_and_travels_in_the_report(self):
        report = self.diagnose("--chip", "H200", "--availability", H200_IMAGE)
        self.assertEqual((group_sizes(report), len(excluded(report))), ([3583, 10], 57))
        self.assertLessEqual(report["probes"]["run"], 150)
        theirs = self.diagnose("--chip", "H200", "--availability", H200_IMAGE, "--metrics", "regex:^(dram|nvlrx|pcie)__",
                               "--out", "theirs.json")
        self.assertTrue(excluded(theirs))
        self.assertEqual(self.diagnose("--like", "theirs.json")["plan"], theirs["plan"])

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
