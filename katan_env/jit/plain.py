"""The switch that turns off our use of Numba's private parts."""

import os

VARIABLE = "KATAN_PLAIN_NUMBA"
IS_PLAIN = os.environ.get(VARIABLE, "").strip().lower() not in ("", "0", "false", "no", "off")
