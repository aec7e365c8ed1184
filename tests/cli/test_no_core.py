import json

from harness import BUILD, Case, PROGRAM


class NoCore(Case):
    def test_a_build_with_no_cupti_says_what_to_install(self):
        self.shell(f"mkdir bare; cp {PROGRAM} {BUILD}/metric-bisect-guard bare; ln -s {BUILD}/stock-rules bare")
        report = json.loads(self.shell("bare/metric-bisect diagnose --chip GH100 --json"))
        self.assertEqual(report["verdict"], "setup")
        self.assertIn("CUDA Toolkit", report["findings"][0]["fixes"][0])
