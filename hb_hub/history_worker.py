"""The process that learns a history for the hub. It works in one folder, and prints lines of JSON."""

import json
import logging
import sys
from pathlib import Path

from hb_lab.history.truth import Span
from hb_lab.history.warm_start import warm_start
from hb_runtime.errors import Failure

from .config_files import AGENTS, GATEWAY


def main(folder: Path) -> None:
    order, told = json.loads((folder / "order.json").read_text()), -1.0

    def tell(**news: object) -> None:
        print(json.dumps(news), flush=True)  # if the hub has gone, this ends the process

    def progress(share: float) -> None:
        nonlocal told
        if share >= told + 0.01:
            tell(done=(told := share))

    logging.disable(logging.WARNING)  # about times long past
    try:
        score = warm_start(
            order["values"],
            [Span(*span) for span in order["spans"]],
            gateway=folder / GATEWAY,
            agents=[folder / AGENTS],
            task=order["task"],
            state_dir=folder,
            until=order["until"],
            progress=progress,
        )
        tell(labels=score["labels_used"])
    except Failure as error:
        tell(error=error.message)
    except (BrokenPipeError, KeyboardInterrupt):
        sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
