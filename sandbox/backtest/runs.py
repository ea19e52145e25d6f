"""Runs a backtest for each seed, each on a private broker that is thrown away afterwards."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

import sandbox
from sandbox.backtest import RunError, program
from sandbox.backtest.records import PLAN_FILE, RUN_FILE, Plan, Run
from sandbox.demo import DemoError
from sandbox.demo.background import started


def run_seeds(plan: Plan, count: int, users: Mapping[str, str]) -> list[Run]:
    """Runs `count` seeds from the plan's, over the same days. It stops at a run in which the program fails."""
    program.check(plan.command, users)
    runs = [run_once(plan, users)]
    while len(runs) < count and not runs[-1].exit_status:
        runs.append(run_once(replace(plan, seed=plan.seed + len(runs), first_day=runs[0].days[0].day), users))
    return runs


def run_once(plan: Plan, users: Mapping[str, str]) -> Run:
    folder, keeps_logs = Path(tempfile.mkdtemp(prefix="kite-backtest-")), False
    try:
        (folder / PLAN_FILE).write_bytes(msgspec.json.encode(plan))
        print(f"Starting a private broker for seed {plan.seed}...", file=sys.stderr)
        with started(folder, *_demo_options(plan), program=_python("kite")):
            _run_session(folder, users)
        return msgspec.json.decode((folder / RUN_FILE).read_bytes(), type=Run)
    except DemoError as error:
        keeps_logs = (folder / "logs").exists()
        raise RunError(str(error)) from None
    finally:
        for path in [each for each in folder.iterdir() if each.name != "logs"] if keeps_logs else [folder]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _run_session(folder: Path, users: Mapping[str, str]) -> None:
    with subprocess.Popen([*_python("sandbox.backtest"), folder], env=users) as session:
        try:
            if session.wait():
                raise DemoError(f"The backtest did not finish. The broker's logs are in {folder / 'logs'}.")
        finally:
            session.terminate()


def _python(module: str) -> list[str]:
    """Runs one of our modules, whatever is in the user's working folder and on the user's PYTHONPATH."""
    ours = str(Path(sandbox.__file__).parents[1])
    start = f"import runpy, sys; sys.path.insert(0, {ours!r}); runpy.run_module({module!r}, run_name='__main__')"
    return [sys.executable, "-E", "-P", "-c", start]


def _demo_options(plan: Plan) -> list[str]:
    chosen = {"seed": plan.seed, "first-day": plan.first_day, "scenario": plan.scenario, "data": plan.data}
    options = [f"--{name}={value}" for name, value in chosen.items() if value not in (None, "")]
    return ["--clock=stepped", *options, *(["--strict"] if plan.is_strict else [])]
