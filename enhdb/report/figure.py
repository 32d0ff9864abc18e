"""A plot as SVG, in one style."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000", "#999933")
BLUE, ORANGE, GREEN = COLOURS[:3]
GREY = "#9a9a9a"
STYLE = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "enhdb",
    "text.parse_math": False,  # a name with a $ in it stays text
}


@dataclass
class Plot:
    name: str
    caption: str
    svg: bytes = b""

    @property
    def url(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()

    @contextmanager
    def drawing(self, rows: int = 1, columns: int = 1, height: float = 3.0, **grid: Any) -> Iterator[Any]:
        """Yield a grid of axes, and keep what is drawn on them."""
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            figure, out = Figure((9, height), layout="constrained"), io.BytesIO()
            yield figure.subplots(rows, columns, squeeze=False, **grid)
            figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None, "Type": None, "Format": None})
        self.svg = out.getvalue()


def as_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
