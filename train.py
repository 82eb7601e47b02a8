"""Train agents by self-play: `python train.py --help`. The same as `katan train`."""

import sys

from katan_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
