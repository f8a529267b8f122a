"""The `cvfit` command. Numba and OpenCV are imported only once there is work to do."""

import contextlib
import logging
import os
import sys


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Files are what runs in parallel.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # cvfit reports bad files itself, once.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    logging.getLogger().addHandler(logging.NullHandler())
    from cvfit.cli.commands import app

    with contextlib.suppress(BrokenPipeError):
        app(prog_name="cvfit")
    sys.exit(1)
