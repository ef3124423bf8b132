"""DET plots: miss rate against false alarm rate, on normal deviate axes."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import NormalDist

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D

from rmir.evaluation.metrics import DetCurve
from rmir.utils.optional_dependencies import require_extra
from rmir.writers.output import PathName, open_atomic_output

PLOT_FORMATS = (".png", ".svg", ".pdf")
_COLOR_COUNT = 10  # length of matplotlib's default color cycle
_TICK_PERCENTAGES = (0.01, 0.1, 1, 2, 5, 10, 20, 40, 60, 80, 95)


def require_plotting() -> None:
    """Raise an error with the install command if the `plot` extra is missing."""
    require_extra("plot", "A plot")


def plot_det_curves(curves: Mapping[str, DetCurve], out: PathName) -> None:
    """Write `curves`, keyed by legend label, to the image file `out` as one panel."""
    plot_det_panels({"DET curves": curves}, out)


def plot_det_panels(panels: Mapping[str, Mapping[str, DetCurve]], out: PathName) -> None:
    """Write a two-column figure to `out`. `panels` maps each panel title to its named curves."""
    column_count, row_count = min(len(panels), 2), (len(panels) + 1) // 2
    figure = Figure(figsize=(6.5 * column_count, 6.5 * row_count), layout="constrained")
    for panel_number, (title, curves) in enumerate(panels.items(), 1):
        _draw_panel(figure.add_subplot(row_count, column_count, panel_number, title=title), curves)
    with open_atomic_output(out) as file:
        figure.savefig(file, format=Path(out).suffix[1:].lower())


def _draw_panel(axes: Axes, curves: Mapping[str, DetCurve]) -> None:
    axes.set(xlabel="False alarms (%)", ylabel="Misses (%)")
    lines: list[Line2D] = []
    legend_labels = []
    for name, curve in curves.items():
        x, y = _to_normal_deviates(curve.false_alarm_rates), _to_normal_deviates(curve.miss_rates)
        line_style = "-" if len(lines) < _COLOR_COUNT else "--"
        lines += axes.plot(x, y, line_style, marker="o", markevery=[int(curve.costs.argmin())])
        legend_labels.append(f"{name} (minimum cost {curve.min_cost:.3f})")
    ticks = _to_normal_deviates(np.array(_TICK_PERCENTAGES) / 100)
    axes.set_xticks(ticks, map(str, _TICK_PERCENTAGES))
    axes.set_yticks(ticks, map(str, _TICK_PERCENTAGES))
    axes.set(xlim=(ticks[0], ticks[-1]), ylim=(ticks[1], ticks[-1]))
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, legend_labels, fontsize="small", loc="lower left").get_texts():
        text.set_parse_math(False)  # file names may contain `$`, which starts mathtext


def _to_normal_deviates(rates: Iterable[float]) -> list[float]:
    return [NormalDist().inv_cdf(min(max(rate, 1e-6), 1 - 1e-6)) for rate in rates]
