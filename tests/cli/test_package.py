"""The installed tree and the packages, used away from the checkout. scripts/build-wheel checks the wheel's tag itself."""
import os
import re
import shutil
import sys
import unittest

from harness import BUILD, HAS_CORE, LETTERS, PAIR, ROOT, Case, blocks_in, validated

CMAKE = os.environ.get("METRIC_BISECT_CMAKE", "cmake")
README = ROOT / "README.md"
OF_MANYLINUX = r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so"
COMMANDS = "diagnose check group list port collect merge explain doctor report rules".split()


class Installed(Case):
    def check_tree(self, prefix):
        job = "--chip GH100 --metrics dram__bytes,dram__nonsense" if HAS_CORE else f"--metrics {LETTERS} --run '{PAIR}'"
        self.assertIn("plan", validated(self.shell(f"'{prefix}/bin/metric-bisect' diagnose --json {job}")))
        rules = validated(self.shell(f"'{prefix}/bin/metric-bisect' rules list --json"))["rules"]
        self.assertIn(prefix, rules[0]["origin"])
        for name in ("man/man1/metric-bisect.1*", "bash-completion/completions/metric-bisect", "zsh/site-functions/_*",
                     "metric-bisect/schemas/report.schema.json", "doc/metric-bisect/LICENSE"):
            self.assertTrue(list((self.folder / prefix / "share").glob(name)), name)


class Package(Installed):
    def test_install_with_its_manual_and_completion(self):
        self.shell(f"{CMAKE} --install {BUILD} --prefix installed")
        self.check_tree("installed")
        manual = self.read("installed/share/man/man1/metric-bisect.1")
        complete = ("PATH=installed/bin:$PATH; . installed/share/bash-completion/completions/metric-bisect; "
                    "COMP_WORDS=(metric-bisect {}); COMP_CWORD={}; _metric_bisect; echo ${{COMPREPLY[@]}}")
        self.assertEqual(self.shell(complete.format("''", 1)).split(), COMMANDS)
        self.assertEqual(self.shell(complete.format("diagnose --jour", 2)).split(), ["--journal"])
        self.assertEqual(self.shell(complete.format("collect --replay ro", 3)).split(), ["rotate"])
        for command in COMMANDS:
            section = manual.split(f"\n.SS {command}\n")[1].split("\n.S")[0].replace("\\-", "-")
            options = re.findall(r"(?m)^  (--[a-z-]+)", self.run_tool(command, "--help").split("Examples:")[0])
            self.assertEqual(re.findall(r"(?m)^\.B \\&(--[a-z-]+)", section), options)
            self.assertIn(f"Examples:\n  metric-bisect {command}", self.run_tool(command, "--help"))

    @unittest.skipUnless(shutil.which("zsh"), "no zsh")
    def test_completion_in_zsh(self):
        # zsh's own completion functions work only inside its line editor.
        self.write("complete", 'compadd() { shift; print -l -- "$@" }; _describe() { print -l -- ${${(P)2}%%:*} }\n'
                   f'words=("$@"); CURRENT=$#; run() {{ . {ROOT}/packaging/metric-bisect.zsh }}; run')
        complete = f"zsh -f complete {BUILD}/metric-bisect "
        self.assertEqual(self.shell(complete + "''").split(), COMMANDS)
        self.assertIn("--journal", self.shell(complete + "diagnose --j").split())
        self.assertEqual(self.shell(complete + "merge --format ''").split(), ["csv", "json"])

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps") and shutil.which("file") and not (BUILD / "toolchain").exists(),
                         "it needs dpkg-dev, file, and a build from Debian's libraries")
    def test_the_deb_names_what_it_needs(self):
        self.environment.update(HOME=str(self.folder), PATH=f"{os.path.dirname(CMAKE)}:{os.environ['PATH']}")
        (self.folder / "build").symlink_to(BUILD)
        self.shell(blocks_in(README, "sh package")[0] + "mv build/*.deb . && dpkg-deb --extract *.deb unpacked")
        self.check_tree(".local")
        self.check_tree("unpacked/usr")
        for library in ("libre2", "libarchive"):
            self.assertIn(library, self.shell("dpkg-deb --field *.deb Depends"))


@unittest.skipUnless(os.environ.get("TEST_WHEEL"), "it needs conda-forge and some minutes; set TEST_WHEEL=1")
class Wheel(Installed):
    def test_the_wheel_and_its_tarball(self):
        self.shell(f"{sys.executable} -m venv fresh")
        self.environment["PATH"] = f"{self.folder}/fresh/bin:{os.environ['PATH']}"
        shutil.rmtree(ROOT / "dist", ignore_errors=True)
        self.shell(f"cd {ROOT}\n" + blocks_in(README, "sh wheel")[0])
        self.check_tree("fresh")
        # The module finds its program in an environment that is not on PATH.
        answer = self.shell("PATH=/usr/bin:/bin fresh/bin/python -c 'import metric_bisect; print(metric_bisect.program())'")
        self.assertEqual(answer.strip(), str((self.folder / "fresh/bin/metric-bisect").resolve()))
        self.shell(f"mkdir 'any where' && tar -xf {ROOT}/dist/*.tar.gz -C 'any where' --strip-components 1")
        self.check_tree("any where")

        programs = "'any where'/bin/* 'any where'/libexec/metric-bisect/{*metric*,lib/*}"
        for name, path in re.findall(r"(\S+) => (.*)", self.shell(f"ldd {programs.replace(',lib/*', ',*guard')}")):
            self.assertTrue("any where" in path or re.match(OF_MANYLINUX, name), f"{name} is {path}")
        self.assertNotRegex(self.shell("find 'any where' -name '*.so*'"), "cupti|cuda|nvperf")
        self.assertEqual(self.shell(f"grep -rlF {ROOT}/ 'any where' || true"), "")
