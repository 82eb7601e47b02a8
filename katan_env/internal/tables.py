"""Records as tables, a game at a time, for the commands that write them."""

from ..records.dataset import Rows
from ..records.dataset_files import MINARI, write_parquet
from ..records.events import table_of
