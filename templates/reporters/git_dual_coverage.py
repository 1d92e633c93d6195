"""Measures with the project's own coverage.py which lines of the wanted files this process runs.

It writes the JSON that `src/exec/coverage/mod.rs` reads. Only a run that is made to measure imports it.
"""

from __future__ import annotations

import atexit
import json
import os
from importlib.util import find_spec
from typing import Any

FOLDER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "coverage")


def content(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


class Measurement:
    def __init__(self, coverage: Any, wanted: list[str]) -> None:
        self.wanted = wanted
        self.files: dict[str, dict[str, list[int]] | None] = {}
        # By name alone, since the tests may load a copy that the gate has installed.
        names = ["".join(c if c.isalnum() or c in "._-" else "?" for c in os.path.basename(path)) for path in wanted]
        self.own = coverage.Coverage(
            data_file=None,
            config_file=False,
            include=["*/" + name for name in names],
            concurrency=["thread", "greenlet"] if find_spec("greenlet") else None,
        )
        self.own.set_option("run:disable_warnings", ["no-data-collected", "already-imported", "trace-changed"])

    def collect(self, coverage: Any) -> set[str]:
        """Adds what `coverage` has seen, and returns the wanted files that it knows."""
        known = set()
        for loaded in coverage.get_data().measured_files():
            for path in self.wanted:
                if os.path.basename(path) != os.path.basename(loaded):
                    continue
                if not os.path.isfile(loaded) or content(path) != content(loaded):
                    continue
                known.add(path)
                _, statements, _, missed, _ = coverage.analysis2(loaded)
                lines = self.files.setdefault(path, {"ran": [], "missed": []})
                if lines is not None:
                    lines["ran"] += set(statements) - set(missed)
                    lines["missed"] += missed
        return known

    def collect_from_project(self, coverage: Any) -> None:
        """The project's own measuring pauses this one, so nothing is known of the files that it leaves out."""
        try:
            known = self.collect(coverage)
        except Exception:  # noqa: BLE001
            known = set()
        self.files.update({path: None for path in self.wanted if path not in known})

    def finish(self) -> None:
        try:
            self.own.stop()
            self.collect(self.own)
        except Exception:  # noqa: BLE001
            self.files = dict.fromkeys(self.wanted)
        try:
            with open(os.path.join(FOLDER, f"{os.getpid()}-{os.urandom(6).hex()}.json"), "w") as file:
                json.dump({"tool": "coverage.py", "files": self.files}, file)
        except OSError:
            return


def start() -> None:
    wanted = os.fsdecode(content(os.path.join(FOLDER, "wanted"))).split("\n")[1:]
    wanted = [path for path in wanted if path.endswith(".py")]
    if not wanted:
        return
    coverage = __import__("coverage")
    measurement = Measurement(coverage, wanted)
    stop = coverage.Coverage.stop
    exit_at_once = os._exit

    def stop_and_collect(instance: Any) -> None:
        was_running = getattr(instance, "_started", True)
        stop(instance)
        if was_running and instance is not measurement.own:
            measurement.collect_from_project(instance)

    # A child of multiprocessing ends this way, and runs no exit handler.
    def finish_and_exit(status: int) -> Any:
        try:
            measurement.finish()
        finally:
            exit_at_once(status)

    measurement.own.start()
    coverage.Coverage.stop = stop_and_collect
    os._exit = finish_and_exit
    atexit.register(measurement.finish)
