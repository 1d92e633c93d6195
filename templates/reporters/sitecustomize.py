"""Python loads this at its start. It waits for a test runner to be imported, and then attaches git dual's reporter.

It imports as little as it can, so that it takes no module's name from the project.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
KIT = os.path.dirname(HERE)


class AttachingLoader:
    def __init__(self, loader: Any, attach: Any) -> None:
        self.loader = loader
        self.attach = attach

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.loader.exec_module(module)
        try:
            self.attach(module)
        except AttributeError:
            # This release of the runner is built differently, so its console output is read instead.
            return


class RunnerFinder:
    def __init__(self, hooks: dict[str, Any]) -> None:
        self.hooks = hooks

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.hooks:
            return None
        for finder in sys.meta_path:
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            spec: Any = finder.find_spec(name, path, target)
            if spec is not None:
                spec.loader = AttachingLoader(spec.loader, self.hooks[name])
                found: ModuleSpec = spec
                return found
        return None


def watch_for_runners() -> None:
    import git_dual_reporters

    sys.meta_path.insert(0, RunnerFinder(git_dual_reporters.HOOKS))
    # The shim that started this process took itself off PATH, and a runner may yet be started from here.
    shims = os.path.join(KIT, "bin")
    path = os.environ.get("PATH")
    if path and shims not in path.split(os.pathsep):
        os.environ["PATH"] = shims + os.pathsep + path


def measure_coverage() -> None:
    try:
        import git_dual_coverage

        git_dual_coverage.start()
    except Exception:  # noqa: BLE001
        # This Python has no coverage.py that fits. A runner without one leaves no report, and so nothing is marked.
        return


def load_the_hidden_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)


if "GIT_DUAL_NESTED" not in os.environ:
    watch_for_runners()
if os.path.exists(os.path.join(KIT, "coverage", "wanted")):
    measure_coverage()
load_the_hidden_sitecustomize()
