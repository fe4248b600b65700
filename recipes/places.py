"""Where the data lies, and where the work goes."""

import os
from pathlib import Path

DATA = Path(os.environ.get("ROUGHCOUNT_DATA", "data"))
"""Holds shanghaitech/, empty_scenes/, web_photos/ and bus_station/."""
FIELD = Path(os.environ.get("ROUGHCOUNT_FIELD", "field"))
"""Holds a checkout of each public repository in docs/models.md, under the repository's name."""
WORK = Path("runs/shipped")
