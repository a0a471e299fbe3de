"""Offline work. `job.py` is one training from start to end."""

import os

# Read when torch loads. By default its idle threads spin for so long that a fit on a busy
# machine, such as beside the service, takes ten times as long.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
