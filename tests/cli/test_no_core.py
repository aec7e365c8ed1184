import unittest

from harness import HAS_CORE, Case


@unittest.skipIf(HAS_CORE, "built with CUPTI")
class NoCore(Case):
    def test_it_says_what_to_install(self):
        report = self.json_of("diagnose", "--chip", "GH100")
        self.assertEqual(report["verdict"], "setup")
        self.assertIn("CUDA Toolkit", report["findings"][0]["fixes"][0])
