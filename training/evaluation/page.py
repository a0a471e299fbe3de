"""The report as one HTML page, with its plots inside."""

import io
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Template
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from training.embeddings.graph_filter import graph_filter
from training.evaluation.protocols import ITEMS_REVEALED
from training.settings import Settings

_COLOURS = ("#0b6e4f", "#56b4e9", "#d55e00", "#9467bd", "#777777")
# In inches. The small and tall plots fit a phone unscaled, so their labels keep their size.
_SMALL, _TALL, _WIDE = (3.55, 3.0), (3.55, 4.2), (8.8, 3.3)


def _plot(
    draw: Callable[[Axes], None], x_label: str, y_label: str, size: tuple[float, float] = _SMALL
) -> str:
    figure = Figure(size, layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes)
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def render(report: dict[str, Any], settings: Settings, files_read: str, signal: str) -> str:
    def newcomers(axes: Axes, is_wide: bool) -> None:
        groups = [group["methods"] for group in report["new"].values()]
        for name, colour, marker in zip(groups[0], _COLOURS, "osD^x", strict=True):
            mean, low, high = np.array([[*g[name]["ndcg@20"].values()] for g in groups]).T
            axes.plot(ITEMS_REVEALED, mean, marker=marker, color=colour, label=name)
            axes.fill_between(ITEMS_REVEALED, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.set_xticks(ITEMS_REVEALED)
        axes.figure.legend(
            frameon=False, loc="outside right center" if is_wide else "outside lower center"
        )

    def response(axes: Axes) -> None:
        x = np.linspace(-1, 1, 101)
        stop = graph_filter(settings)(x)
        axes.plot(x, stop, color=_COLOURS[0], label="band-stop")
        if settings.has_band_pass:
            axes.plot(
                x, settings.alpha - stop, "--", color=_COLOURS[2], label="band-pass, before tanh"
            )
        axes.legend(frameon=False)

    def curve(axes: Axes) -> None:
        axes.plot(*zip(*report["training_curve"], strict=True), marker="o", color=_COLOURS[0])
        axes.axvline(settings.steps or 0, color=_COLOURS[4], linestyle=":", label="chosen")
        axes.legend(frameon=False)

    plots = {"response": _plot(response, "Eigenvalue of the normalized graph", "Gain")}
    if report["new"]["0"]["users"]:
        labels = "Items known", "NDCG@20"
        plots["newcomers"] = _plot(partial(newcomers, is_wide=True), *labels, _WIDE)
        plots["newcomers_on_a_phone"] = _plot(partial(newcomers, is_wide=False), *labels, _TALL)
    if report["training_curve"]:
        plots["curve"] = _plot(curve, "BPR steps", "Validation NDCG@20")
    template = Template(
        files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True
    )
    return str(template.render(report, plots=plots, files_read=files_read, signal=signal))
