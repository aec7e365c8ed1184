"""Runs the metric-bisect program, and returns its JSON. The manual's page on formats describes the fields.

A fault is an answer, so look at a document's "verdict". Only bad input, or a run with no answer, raises Error.
"""
from __future__ import annotations

import importlib.metadata
import json
import os
import shutil
import subprocess
from typing import Any, Dict, Iterable, Literal, Union

__all__ = ["Document", "Error", "check", "explain", "group", "program"]

Document = Dict[str, Any]
Mode = Literal["range", "pm-sampling"]
File = Union[str, "os.PathLike[str]"]
# A text as --metrics takes it, the path of a list, or names.
Metrics = Union[File, Iterable[str]]


class Error(RuntimeError):
    """The program gave no answer. The text is its own message."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def program() -> str:
    """The path of the program that came with this module, or else of the one on PATH."""
    # An environment that is used without being activated is not on PATH.
    for distribution in importlib.metadata.distributions(name="metric-bisect"):
        for file in distribution.files or []:
            if file.parts[-2:] == ("bin", "metric-bisect") and os.path.exists(str(file.locate())):
                return os.path.realpath(str(file.locate()))
    found = shutil.which("metric-bisect")
    if found is None:
        raise Error("there is no metric-bisect program on PATH. Install the wheel, which holds it.")
    return found


def check(metrics: Metrics | None = None, *, chip: str | Iterable[str] | None = None, plan: File | None = None,
          max_passes: int | None = None, mode: Mode | None = None, options: Iterable[str] = ()) -> Document:
    """Tests a list, or the groups of a TOML plan. With a list of chips or a plan, "reports" has a report for each chip.

    With no chip it uses this machine's GPU. `options` are more words for the command line.
    """
    words = _target(metrics, chip, max_passes, mode) + ([] if plan is None else ["--plan", os.fspath(plan)])
    return _shaped_for(chip, _run("check", [*words, *options]))


def group(metrics: Metrics, *, chip: str | Iterable[str] | None = None, max_passes: int | None = None,
          mode: Mode | None = None, keep_together: Iterable[str | Iterable[str]] = (),
          options: Iterable[str] = ()) -> Document:
    """Splits a list into safe groups, which are in "plan". With a list of chips, "reports" has a report for each.

    `keep_together` is the names that must share a group, or a list of such sets.
    """
    words = _target(metrics, chip, max_passes, mode)
    for together in _sets_in(keep_together):
        words += ["--keep-together", together]
    return _shaped_for(chip, _run("group", [*words, *options]))


def explain(*paths: File, text: str | None = None, options: Iterable[str] = ()) -> Document:
    """Names the cause in each of the logs, and in `text`."""
    if not paths and text is None:
        raise Error("explain needs the path of a log, or its text.")
    logs = [os.fspath(path) for path in paths] + ([] if text is None else ["-"])
    return _run("explain", [*options, "--", *logs], text or "")


def _with_commas(names: str | Iterable[str]) -> str:
    return names if isinstance(names, str) else ",".join(names)


def _sets_in(keep_together: Iterable[str | Iterable[str]]) -> list[str]:
    items: list[str | Iterable[str]] = [keep_together] if isinstance(keep_together, str) else list(keep_together)
    names = [item for item in items if isinstance(item, str) and "," not in item]
    if not names:
        return [_with_commas(item) for item in items]
    if len(names) < len(items):
        raise Error(f"keep_together has both sets and the single name {names[0]}. Give each set as a list.")
    return [",".join(names)]


def _shaped_for(chip: str | Iterable[str] | None, document: Document) -> Document:
    """A list of chips gives "reports" whatever its length."""
    if chip is None or isinstance(chip, str) or "reports" in document:
        return document
    return {"format": "metric-bisect/reports", "version": document["version"], "verdict": document["verdict"],
            "reports": [document]}


def _target(metrics: Metrics | None, chip: str | Iterable[str] | None, max_passes: int | None,
            mode: Mode | None) -> list[str]:
    words = []
    if isinstance(metrics, os.PathLike):
        words.append(f"--metrics=@{os.fspath(metrics)}")
    elif metrics is not None:
        # Linux limits the length of one argument, so each name is its own. With none, the program would take all.
        names = [metrics] if isinstance(metrics, str) else list(metrics)
        if not names:
            raise Error("the list of metrics is empty.")
        for name in names:
            words += ["--metrics", name]
    for option, value in (("--chip", None if chip is None else _with_commas(chip)), ("--max-passes", max_passes),
                          ("--mode", mode)):
        if value is not None:
            words += [option, str(value)]
    return words


def _run(command: str, words: list[str], text: str = "") -> Document:
    result = subprocess.run([program(), command, "--json", *words], input=text, capture_output=True, encoding="utf-8",
                            errors="replace", check=False)
    if result.returncode not in (0, 1, 3) or not result.stdout:
        raise Error(result.stderr.strip() or f"metric-bisect ended with {result.returncode}", result.returncode)
    document: Document = json.loads(result.stdout)
    return document
