"""Reports what pytest and unittest run, as the JSON lines that `src/gate/results/events.rs` reads."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
KIT = os.path.dirname(HERE)
NESTED = "GIT_DUAL_NESTED"
IS_THOROUGH = os.path.exists(os.path.join(KIT, "thorough"))


def offer_coverage() -> None:
    """Says whether a further run could be measured. It looks for coverage.py without importing it."""
    is_present = any(os.path.isfile(os.path.join(folder, "coverage", "control.py")) for folder in map(str, sys.path))
    with open(os.path.join(KIT, "coverage", "present" if is_present else "missing"), "ab") as file:
        file.write(b"coverage.py\n")


class Report:
    """One run of a runner. While it is open, any other run is a fixture of its tests."""

    is_open = False

    def __init__(self, runner: str) -> None:
        from json import JSONEncoder

        offer_coverage()
        # Tests replace such functions with mocks, and fork.
        self.encode = JSONEncoder().encode
        self.getpid = os.getpid
        self.pid = os.getpid()
        name = f"{self.pid}-{os.urandom(6).hex()}.events"
        self.file = open(os.path.join(KIT, "reports", name), "ab", buffering=0)  # noqa: SIM115
        self.write(event="start", runner=runner, folder=os.getcwd())

        Report.is_open = True
        self.path = os.environ.get("PATH", "")
        os.environ[NESTED] = "1"
        if self.path:
            os.environ["PATH"] = self.path.replace(os.path.join(KIT, "bin") + os.pathsep, "")

    @staticmethod
    def start(runner: str) -> Report | None:
        if Report.is_open or NESTED in os.environ:
            return None
        try:
            return Report(runner)
        except OSError:
            return None

    def write(self, **event: object) -> None:
        if self.getpid() == self.pid:
            self.file.write(self.encode(event).encode() + b"\n")

    def test(self, file: str, titles: list[str], case: str, status: str) -> None:
        self.write(event="test", file=file, titles=titles, case=case, status=status)

    def broken(self, file: str, part: str) -> None:
        self.write(event="broken", file=file, part=part)

    def close(self, ending: str) -> None:
        self.write(event="end", ending=ending)
        self.file.close()
        Report.is_open = False
        os.environ.pop(NESTED, None)
        if self.path:
            os.environ["PATH"] = self.path


class PytestPlugin:
    def __init__(self) -> None:
        self.report: Report | None = None
        self.root = ""
        self.failures = 0
        self.was_interrupted = False

    def pytest_sessionstart(self, session: Any) -> None:
        # The workers of xdist send their results to the main process.
        if not hasattr(session.config, "workerinput"):
            self.report = Report.start("pytest")
        self.root = str(getattr(session.config, "rootpath", None) or session.config.rootdir)

    def pytest_collectreport(self, report: Any) -> None:
        if self.report and report.failed:
            file, _, part = report.nodeid.partition("::")
            self.report.broken(os.path.join(self.root, file), part)
            self.failures += 1

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        is_verdict = report.skipped or (report.passed and report.when == "call")
        if not self.report or not (report.failed or (is_verdict and not is_subtest)):
            return
        file, _, rest = report.nodeid.partition("::")
        name, bracket, parameters = rest.partition("[")
        case = bracket + parameters
        if is_subtest:
            case += " " + report.head_line.partition(" ")[2]
        self.report.test(os.path.join(self.root, file), name.split("::"), case, report.outcome)
        self.failures += report.failed

    def pytest_keyboard_interrupt(self) -> None:
        self.was_interrupted = True

    def pytest_internalerror(self) -> None:
        self.was_interrupted = True

    def pytest_sessionfinish(self, session: Any) -> None:
        if not self.report:
            return
        if self.was_interrupted or session.shouldstop or session.shouldfail:
            self.report.close("stopped" if self.failures else "aborted")
            return
        self.report.close("finished")
        # A plugin adds to pytest's count for a failure that is no test's, such as low coverage.
        if IS_THOROUGH and 0 < session.testsfailed <= self.failures:
            session.exitstatus = 0


def attach_to_pytest(module: Any) -> None:
    original = module.PytestPluginManager.__init__

    def with_plugin(manager: Any, *args: Any, **kwargs: Any) -> None:
        original(manager, *args, **kwargs)
        manager.register(PytestPlugin())

    module.PytestPluginManager.__init__ = with_plugin


def locate(test: Any) -> tuple[str, list[str]]:
    """A unittest test's file, and its name there."""
    if hasattr(test, "_dt_test"):
        return os.path.abspath(test._dt_test.filename or ""), [test.id()]
    module = type(test).__module__
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return os.path.abspath(file), test.id().replace(module + ".", "", 1).split(".")


def report_unittest_result(report: Report, started: list[tuple[int, str, list[str]]], result: Any) -> None:
    failed = [test for test, _ in result.failures + result.errors] + list(result.unexpectedSuccesses)
    skipped = [test for test, _ in result.skipped + result.expectedFailures]
    for test in failed:
        if hasattr(test, "test_case"):
            report.test(*locate(test.test_case), test.id()[len(test.test_case.id()) :], "failed")
        elif type(test).__name__ in ("_FailedTest", "_ErrorHolder"):
            report.broken(os.getcwd(), test.id().replace("unittest.loader._FailedTest.", ""))
        else:
            report.test(*locate(test), "", "failed")
    for test in skipped:
        if not hasattr(test, "test_case"):
            report.test(*locate(test), "", "skipped")
    settled = {(id(test), *locate(test)[1]) for test in failed + skipped}
    for identity, file, titles in started:
        if (identity, *titles) not in settled:
            report.test(file, titles, "", "passed")


def attach_to_unittest(module: Any) -> None:
    original = module.TextTestRunner.run

    def run(runner: Any, *args: Any, **kwargs: Any) -> Any:
        report = Report.start("unittest")
        if report is None:
            return original(runner, *args, **kwargs)
        started: list[tuple[int, str, list[str]]] = []
        make_result = runner._makeResult

        def make_watched_result() -> Any:
            result = make_result()
            start_test = result.startTest

            def note_start(test: Any) -> None:
                started.append((id(test), *locate(test)))
                start_test(test)

            result.startTest = note_start
            return result

        runner._makeResult = make_watched_result
        try:
            result = original(runner, *args, **kwargs)
        except BaseException:
            report.close("aborted")
            raise
        finally:
            del runner._makeResult
        report_unittest_result(report, started, result)
        if result.shouldStop:
            report.close("aborted" if result.wasSuccessful() else "stopped")
            return result
        report.close("finished")
        if IS_THOROUGH:
            result.failures = []
            result.errors = []
            result.unexpectedSuccesses = []
        return result

    module.TextTestRunner.run = run


def attach_to_tox(module: Any) -> None:
    """tox clears the environment of its commands, so this folder is put back on their path."""
    original = module.ToxEnv.environment_variables.fget

    def with_reporters(environment: Any) -> Any:
        variables = original(environment)
        path = variables.get("PYTHONPATH")
        if not path:
            variables["PYTHONPATH"] = HERE
        elif HERE not in path:
            variables["PYTHONPATH"] = HERE + os.pathsep + path
        return variables

    module.ToxEnv.environment_variables = property(with_reporters)


def ask_mypy_for_json(package: Any) -> None:
    can_write_json = os.path.exists(os.path.join(package.__path__[0], "error_formatter.py"))
    # While `python -m mypy` imports the package, the program's name is still "-m".
    is_the_program = os.path.basename(sys.argv[0]) in ("mypy", "-m")
    if IS_THOROUGH and can_write_json and is_the_program:
        sys.argv.insert(1, "--output=json")


HOOKS = {
    "_pytest.config": attach_to_pytest,
    "unittest.runner": attach_to_unittest,
    "tox.tox_env.api": attach_to_tox,
    "mypy": ask_mypy_for_json,
}
