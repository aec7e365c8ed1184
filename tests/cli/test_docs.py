"""Runs the manual's commands. Those of a block marked `sh gpu` get the stand-ins for the GPU and for ncu.

test_package.py runs the blocks that install. The one marked `sh setup` starts these very tests, so .ci/run runs it.
"""
import re
import shutil

from harness import BUILD, FIXTURES, INSTRUCTIONS, ROOT, Case, blocks_in, needs_core

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
KERNELS = ["before", "start", "my_kernel", "after"]
# The program, with the stand-in for CUPTI wherever it would use a GPU.
WITH_STAND_IN_GPU = f"""#!/bin/sh
case "$*" in *--chip* | *--run* | port* | merge* | explain*) exec {BUILD}/metric-bisect "$@" ;; esac
command=$1
shift
exec {BUILD}/metric-bisect "$command" --cupti {BUILD}/faulty-gpu "$@"
"""


class Docs(Case):
    def prepare_gpu(self):
        self.use_faulty_gpu(chips="GH100")
        self.use_stand_ins(kernels=["before", "my_kernel", "after"], counters=[INSTRUCTIONS.split(".")[0]])
        self.write("bin/metric-bisect", WITH_STAND_IN_GPU, executable=True)
        if not shutil.which("mpirun"):
            self.write("bin/mpirun", '#!/bin/sh\nshift 2\nRANK=0 "$@" && RANK=1 "$@"\n', executable=True)
        self.environment.update(PATH=f"{self.folder}/bin:{self.environment['PATH']}", OMPI_MCA_rmaps_base_oversubscribe="1",
                                OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
                                PYTHONPATH=str(FIXTURES / "stand-ins/python-packages"))
        self.write("app", f"#!/bin/sh\nexec {BUILD}/gpu-program {' '.join(KERNELS)}\n", executable=True)
        self.write("train.py", f"import subprocess\nsubprocess.run(['{BUILD}/gpu-program', *{KERNELS}], check=True)\n")
        self.write("tool", '#!/bin/sh\n[ "$1" != b ]\n', executable=True)
        self.write("list.txt", "dram__bytes.sum\n")
        for name, capture in (("a.csv", "ncu-csv-a.txt"), ("b.csv", "ncu-csv-b.txt"), ("ncu.log", "ncu-busy.txt")):
            shutil.copy(FIXTURES / "captures" / capture, self.folder / name)
        self.shell("metric-bisect group --profiler ncu --metrics @list.txt --out report.json -- ./app")

    @needs_core
    def test_the_commands_that_need_no_gpu_work(self):
        self.environment["PATH"] = f"{BUILD}:{self.environment['PATH']}"
        for name in ("fixtures", "scripts"):
            (self.folder / name).symlink_to(FIXTURES.parent / name)
        for block in (block for page in PAGES for block in blocks_in(page, "sh")):
            with self.subTest(block):
                self.assertNotEqual(self.shell(block), "")

    @needs_core
    def test_the_commands_that_need_a_gpu_work(self):
        self.prepare_gpu()
        in_table = re.findall(r"\| `(metric-bisect [^`]*)` \|", (ROOT / "docs/symptoms.md").read_text())
        self.assertGreater(len(in_table), 8)
        for block in [block for page in PAGES for block in blocks_in(page, "sh gpu")] + in_table:
            with self.subTest(block):
                self.shell(block)

    def test_every_block_has_a_test(self):
        marks = {mark for page in PAGES for mark in re.findall(r"(?m)^```(.+)", page.read_text())}
        self.assertLessEqual(marks, {"text", "sh", "sh gpu", "sh setup", "sh wheel", "sh package"})

    def test_the_readme_shows_real_output(self):
        for name, block in zip(("split.json", "mended.json"), blocks_in(PAGES[0], "text")):
            self.assertEqual(self.run_tool("report", FIXTURES / "reports" / name)[:len(block)], block)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                if heading:
                    headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower().replace("'", ""))
                    self.assertIn(heading, [each.replace(" ", "-") for each in headings], page.name)
