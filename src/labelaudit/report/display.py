"""What the Display classes have in common."""

from typing import Any

from labelaudit.core.extras import require
from labelaudit.core.strings import label_name


class Display:
    """A plot that keeps its data. After `plot`, `ax_` and `figure_` are where it was drawn."""

    ax_: Any
    figure_: Any

    def _start(self, ax: Any, size: tuple[float, float] | None = None) -> Any:
        if ax is None:
            pyplot = require("matplotlib.pyplot", "plot", "Plotting")
            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def plain(label: Any) -> str:
    """A label as text that matplotlib neither reads as mathematics nor leaves out of a legend."""
    text = label_name(label, 32).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
