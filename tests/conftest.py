import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

import fairshot
from fairshot.cli.main import main
from fairshot.workflows.generated import generate_shop, in_time

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def skip_if_it_lacks_implicit(message):
    if "implicit" in message and not find_spec("implicit") and not os.environ.get("FAIRSHOT_NEEDS_ALL"):
        pytest.skip("implicit is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """implicit has no wheel for Python 3.15, and any fit without a catalogue needs it."""
    try:
        return (yield)
    except fairshot.FairshotError as error:
        skip_if_it_lacks_implicit(str(error))
        raise


pytest_runtest_setup = pytest_runtest_call  # For fixtures.


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and hard cases. Where it is named, it must be there."""
    named = os.environ.get("FAIRSHOT_SHARED")
    folder = Path(named or Path(__file__).parents[2] / "shared").resolve()
    if not named and not (folder / "data").is_dir():
        pytest.skip("no real data: set FAIRSHOT_SHARED")
    return folder


@pytest.fixture(scope="session")
def shop():
    return generate_shop(users=1200, items=700, seed=1)


@pytest.fixture(scope="session")
def timed_shop():
    return in_time(generate_shop(users=1500, items=900, seed=1))


@pytest.fixture(scope="session")
def timed_policy(timed_shop):
    return fairshot.fit(timed_shop.interactions, items=timed_shop.items, k=10)


@pytest.fixture(scope="session")
def policy(shop):
    return fairshot.fit(shop.interactions, items=shop.items, pool="new", k=10)


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run the command in a scratch folder; give its exit status (the message, for bad input) and its output."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["fairshot", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        if isinstance(exit_.value.code, str):
            skip_if_it_lacks_implicit(exit_.value.code)
        return exit_.value.code, capsys.readouterr().out

    return command
