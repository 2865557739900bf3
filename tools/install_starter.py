"""Make a trained model the starter model, and put its figures in the card: install_starter.py MODEL."""

import shutil
import sys
from pathlib import Path

from aadhpc.scoring.model import MANIFEST, NETWORK, load_model
from aadhpc.training.card import card_facts
from aadhpc.training.folds import SPLIT

STARTER = Path(__file__).resolve().parents[1] / "model"
BEGIN, END = "<!-- written by make model -->\n", "<!-- end -->\n"


def main(trained: Path) -> None:
    for name in (NETWORK, SPLIT, MANIFEST):
        shutil.copyfile(trained / name, STARTER / name)
    card = STARTER / "README.md"
    before, rest = card.read_text().split(BEGIN)
    card.write_text(before + BEGIN + card_facts(load_model(STARTER)) + END + rest.split(END)[1])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
