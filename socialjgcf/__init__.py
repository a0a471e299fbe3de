"""The `socialjgcf` command: parses options and calls one function."""

import sys
from pathlib import Path

# The packages beside this one have common names. A user's own `app/` or `training/`, in the
# working folder or on PYTHONPATH, must not take their place.
sys.path.insert(0, str(Path(__file__).parent.parent))
