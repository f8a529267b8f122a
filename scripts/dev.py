"""Run things in the project's own environment, .venv, which this makes first. Needs only Python.

python scripts/dev.py cvfit fit images/part.png     the command
python scripts/dev.py python scripts/benchmark.py   anything else in the environment
python scripts/dev.py check                         lint, types, import layers and tests
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
CHECKS = (["ruff", "check"], ["mypy"], ["lint-imports"], ["pytest", "-q", "-rs"])


def run(words: list[str], folder: Path | None = None) -> None:
    status = subprocess.call([str(TOOLS / words[0]), *words[1:]], cwd=folder)
    if status:
        sys.exit(status)


def prepare() -> None:
    wanted, installed = (ROOT / "pyproject.toml").read_bytes(), TOOLS.parent / "installed.toml"
    if not (installed.exists() and installed.read_bytes() == wanted):
        print("Setting up .venv. This happens once.", file=sys.stderr)
        venv.create(TOOLS.parent, with_pip=True)
        run(["python", "-m", "pip", "install", "-q", "uv"])
        run(["uv", "pip", "install", "-q", "--compile-bytecode", "--python", str(TOOLS.parent), "-e", ".[dev]"], ROOT)
        installed.write_bytes(wanted)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cvfit needs Python 3.11 or later.")
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    prepare()
    if sys.argv[1] == "check":
        for check in CHECKS:
            run(check, ROOT)
    else:
        run(sys.argv[1:])
