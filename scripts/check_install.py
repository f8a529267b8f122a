"""Install cvfit into a new environment outside the checkout, make it read-only, and run the main job.

python scripts/dev.py python scripts/check_install.py [--git] [--python PATH] [--lowest] [--tests] [REQUIREMENT...]
"""

import argparse
import csv
import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = str(Path(sys.executable).with_name("uv"))


def check(options: argparse.Namespace, folder: Path) -> None:
    environment = folder / "env"
    subprocess.run([UV, "venv", "-q", "--python", options.python, environment], check=True)
    if options.git:
        source = f"cvfit[{'dev' if options.tests else 'all'}] @ git+{ROOT.as_uri()}"
    else:
        subprocess.run([UV, "build", "-q", "--wheel", "--out-dir", folder, ROOT], check=True)
        source = f"{next(folder.glob('*.whl'))}[{'dev' if options.tests else 'all'}]"
    install = [UV, "pip", "install", "-q", "--python", environment]
    if options.lowest:  # "Direct" means named in a file, so name the project's.
        subprocess.run([*install, "--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml"], check=True)
    subprocess.run([*install, source, *options.requirements], check=True)

    # A file in the place of each __pycache__ is read-only for root as well.
    package = next(environment.rglob("cvfit/py.typed")).parent
    for init in list(package.rglob("__init__.py")):
        (init.parent / "__pycache__").touch()
    shutil.copytree(ROOT / "images", folder / "images")
    variables = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    job = [environment / "bin/cvfit", "fit", "images/part.png", "--overlay", "out.png"]
    done = subprocess.run(job, cwd=folder, env=variables, check=True, stdout=subprocess.PIPE, text=True)
    (row,) = csv.DictReader(io.StringIO(done.stdout))
    if abs(float(row["angle"]) - 8) > 0.02 or not (folder / "out.png").stat().st_size:
        sys.exit(f"wrong result: {row}")
    if sys.platform == "linux" and not any((folder / "cache").rglob("*.nbc")):
        sys.exit("the compiled kernels were not cached")
    if options.tests:
        for name in ("tests", "scripts", "docs"):
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("README.md", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)
        subprocess.run([environment / "bin/pytest", "-q", "--tb=short"], cwd=folder, env=variables, check=True)
    versions = "import sys, cv2, numba, numpy; print(sys.version[:6], *(m.__version__ for m in (cv2, numba, numpy)))"
    print("Installed and ran. Python, OpenCV, numba, numpy: ", end="", flush=True)
    subprocess.run([environment / "bin/python", "-c", versions], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true", help="from this repository's last commit, not from a wheel")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--lowest", action="store_true", help="the lowest versions that pyproject.toml allows")
    parser.add_argument("--tests", action="store_true", help="also run the tests against the installed package")
    parser.add_argument("requirements", nargs="*", help="such as 'opencv-python-headless<5'")
    with tempfile.TemporaryDirectory() as scratch:
        check(parser.parse_args(), Path(scratch))
