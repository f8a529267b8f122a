"""The `cvfit` command. Numba and OpenCV are imported only once there is work to do."""

import atexit
import gc
import logging
import os
import warnings


def main() -> None:
    # Imports make many objects and no garbage. Looking for some, then and at exit, would cost a fifth of a run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Files are what runs in parallel.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # cvfit reports bad files itself, once.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    warnings.filterwarnings("ignore", module=r"(PIL|pydicom|astropy)\b")
    logging.getLogger().addHandler(logging.NullHandler())
    from cvfit.cli.commands import app

    app(prog_name="cvfit")
