"""Runs the manual's commands. A block marked `sh gpu` or `sh manual` has only its options checked."""
import re

from harness import BUILD, FIXTURES, ROOT, Case, needs_core

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, marks):
    return re.findall(rf"(?ms)^```{marks}\n(.*?)^```", page.read_text())


class Docs(Case):
    @needs_core
    def test_the_commands_that_need_no_gpu_work(self):
        self.environment["PATH"] = f"{BUILD}:{self.environment['PATH']}"
        for name in ("fixtures", "scripts"):
            (self.folder / name).symlink_to(FIXTURES.parent / name)
        for page in PAGES[1:]:
            for block in blocks(page, "sh"):
                with self.subTest(block):
                    self.assertNotEqual(self.shell(block), "")

    def test_the_readme_shows_real_output(self):
        output = self.run_tool("report", FIXTURES / "reports/mended.json")
        self.assertEqual(output.split("Report: ")[0], blocks(PAGES[0], "text")[0].split("Report: ")[0])

    def test_every_option_shown_exists(self):
        for block in (block for page in PAGES for block in blocks(page, r"sh[ a-z]*")):
            for command, rest in re.findall(r"metric-bisect (\w+)([^|\n#]*)", block):
                for option in re.findall(r"--[a-z][a-z-]+", rest.split(" -- ")[0]):
                    self.assertIn(option, self.run_tool(command, "--help"))

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{page.name}: {link}")
