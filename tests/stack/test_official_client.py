import re
import subprocess
from pathlib import Path

from sandbox.demo.market import DemoMarket
from tests.marketdata.support import HEADER
from tests.stack.support import OFFICIAL, started, succeed

ROOT = Path(__file__).parents[2]
DUMP = f'{HEADER}\n25600001,100000,R&D-X,"R AND D",0,,0,0.01,1,EQ,NSE,NSE\n'


def trade(python, stack, *arguments):
    command = [python, OFFICIAL / "trade.py", stack.folder / "demo.json", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=150, check=False)
    assert result.stdout == "traded\n", result.stderr


def test_it_logs_in_streams_trades_and_is_right_to_the_paisa(official_python, stack):
    trade(official_python, stack, "INFY", "1500", "0.10", "0", "1")


def test_it_trades_an_instrument_that_was_just_loaded(official_python, stack, tmp_path):
    (tmp_path / "dump.csv").write_text(DUMP)
    succeed(stack, "load", "instruments", str(tmp_path / "dump.csv"))
    trade(official_python, stack, "R&D-X", "87.65", "0.01", "2", "3")


def test_it_trades_an_instrument_from_the_real_dump(official_python, shared, tmp_path):
    dump = shared("market-data/kite_instruments_NSE_20260312.csv.gz")
    with started(tmp_path, "--still") as stack:
        succeed(stack, "load", "instruments", str(dump))
        DemoMarket(stack.demo).open()  # a control returns once the broker has followed the new listings
        trade(official_python, stack, "CENTRALBK", "35.27", "0.01", "0", "1")
        succeed(stack, "verify")


def test_the_readmes_quick_start_gets_filled_by_the_simulated_traders(official_python, tmp_path):
    program = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert len(program.splitlines()) <= 15
    with started(tmp_path / ".demo") as stack:
        result = subprocess.run(
            [official_python, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert re.search(r"^COMPLETE \d+\.\d", result.stdout, re.MULTILINE), result.stdout + result.stderr
        succeed(stack, "verify")
