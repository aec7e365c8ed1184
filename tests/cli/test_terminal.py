"""The text as a terminal shows it: its width, its colour, and the step that it ends with."""
import fcntl
import json
import os
import pty
import re
import struct
import termios

from harness import FIXTURES, LETTERS, PAIR, Case

REPORT = FIXTURES / "format-1/chip-report.json"


class Terminal(Case):
    def on_terminal(self, *arguments, columns=80, **environment):
        for name in ("COLUMNS", "NO_COLOR"):
            self.environment.pop(name, None)
        self.environment.update({"TERM": "xterm", **environment})
        screen, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        process = self.start(*arguments, stdout=terminal, stderr=terminal)
        os.close(terminal)
        output = b""
        try:
            while chunk := os.read(screen, 4096):
                output += chunk
        except OSError:
            pass  # Linux ends a closed terminal's output with an error.
        os.close(screen)
        process.wait()
        return output.decode()

    def test_the_text_fits_and_keeps_every_word_and_command(self):
        wide = self.run_tool("report", REPORT)
        for columns in (50, 72, 80):
            text = self.on_terminal("report", REPORT, columns=columns, NO_COLOR="1")
            self.assertEqual(text.split(), wide.split())
            self.assertIn(f"metric-bisect collect {REPORT} --out data.csv -- ./app", text)
            for line in text.splitlines():
                is_whole = len(line.split()) == 1 or re.search(r"metric-bisect collect|^Report|^.{13}\S+$", line)
                self.assertTrue(len(line) <= columns or is_whole, line)

    def test_a_command_in_a_saved_note_stays_whole(self):
        command = "ncu --metrics sm__bytes.sum --clock-control none ./app with its arguments"
        self.write("r.json", json.dumps({**json.loads(REPORT.read_text()), "notes": ["If it still fails, run: " + command]}))
        self.assertIn(command, self.on_terminal("report", "r.json", columns=50))

    def test_the_help_fits(self):
        options = self.on_terminal("diagnose", "--help").split("Options:")[1].split("Examples:")[0]
        self.assertLessEqual(max(map(len, options.splitlines())), 80)

    def test_colour_is_for_terminals_that_want_it(self):
        coloured = self.on_terminal("report", REPORT)
        self.assertIn("\x1b[1;31m", coloured)
        self.assertEqual(re.sub(r"\x1b\[[\d;]+m", "", coloured), self.on_terminal("report", REPORT, NO_COLOR="1"))
        self.assertNotIn("\x1b", self.on_terminal("report", REPORT, TERM="dumb") + self.run_tool("report", REPORT))

    def test_every_answer_has_a_next_step(self):
        for command, run, more, status, saying in (("diagnose", PAIR, ["--max-probes", 2], 3, "--journal"),
                                                   ("diagnose", "exit 125 # {metrics}", [], 3, "125"),
                                                   ("check", PAIR, [], 1, "diagnose"),
                                                   ("check", "true {metrics}", [], 0, "profile")):
            text = self.run_tool(command, "--metrics", LETTERS, "--run", run, *more, status=status)
            self.assertRegex(text, rf"(?s)\nNext .*{saying}")

    def test_a_command_with_no_dashes_gets_the_corrected_line(self):
        self.refused("diagnose", "ncu", "--set", "full", "./app",
                     saying="\n  metric-bisect diagnose -- ncu --set full ./app\n")
        self.refused("diagnose", "--out", "r.json", "--first", "ncu", "--metrics", "a", "./my app",
                     saying="metric-bisect diagnose --out r.json --first -- ncu --metrics a './my app'")
        self.refused("collect", REPORT, "python", "-m", "train", saying=f"collect {REPORT} -- python -m train")
