"""The README's chart: latent frames a second, in a panel for each size."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

# The ground is transparent, and these have enough contrast with both white and near black.
INK, OURS, THEIRS = "#768390", "#e8590c", "#8b98a5"
STYLE = {"svg.fonttype": "path", "svg.hashsalt": "evsharp", "font.size": 10, "text.color": INK, "ytick.color": INK}


def draw(panels: dict[str, dict[str, float]], caption: str, path: Path) -> None:
    """Each panel has a title, and each engine's seconds for a latent frame."""
    columns = min(2, len(panels))
    rows, bars = -(-len(panels) // columns), max(map(len, panels.values()))
    with rc_context(STYLE):
        figure = Figure((4.4 * columns, 0.4 + rows * (0.5 + 0.23 * bars)), layout="constrained")
        figure.suptitle(caption, fontsize=11)
        for index, (title, times) in enumerate(panels.items()):
            axes, names = figure.add_subplot(rows, columns, index + 1), sorted(times, key=lambda name: -times[name])
            rates = [1 / times[name] for name in names]
            colours = [OURS if name.startswith("evsharp") else THEIRS for name in names]
            labels = [f"{rate:.{2 if rate < 1 else 1}f}" for rate in rates]
            axes.bar_label(axes.barh(names, rates, 0.72, color=colours), labels, padding=3)
            axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
            axes.set(xticks=[], xlim=(0, 1.15 * max(rates)), frame_on=False)
            axes.tick_params(length=0)
        figure.savefig(path, transparent=True, dpi=160, metadata={"Date": None} if path.suffix == ".svg" else None)
