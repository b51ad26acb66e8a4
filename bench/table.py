"""Print facedl's speed over its fastest peer's, measured side by side, as a Markdown table.

python bench/table.py [--only TEXT] [--chart FILE.png]
"""

import argparse
import time

from cases import cases, thread_limit
from matplotlib.figure import Figure


def best_times(calls, seconds=1.0):
    """Each call's result and least time, over two to thirty rounds."""
    results, times = {}, {name: [] for name in calls}
    while waiting := [
        n for n, t in times.items() if len(t) < 2 or (sum(t) < seconds and len(t) < 30)
    ]:
        for name in waiting:
            start = time.perf_counter()
            results[name] = calls[name]()
            times[name].append(time.perf_counter() - start)
    return results, {name: min(each) for name, each in times.items()}


def measure(case):
    """The table's row, and the ratio on one thread and on two."""
    ours, ratios = [], []
    for n_threads in (2, 1):
        with thread_limit(n_threads):
            time.sleep(0.3)  # for BLAS threads that still spin
            results, times = best_times({"facedl": case.calls["facedl"]})
            ours.insert(0, times["facedl"])
            others, times = best_times({n: f for n, f in case.calls.items() if n != "facedl"})
        peer = min(times, key=times.get)
        ratios.insert(0, times[peer] / ours[0])
    losses = f"{case.loss(results['facedl']):.4g} / {case.loss(others[peer]):.4g}"
    marked = [f"{ratio:.1f}" + " (miss)" * (ratio < case.target) for ratio in ratios]
    cells = case.work, case.problem, peer, f"{case.target:g}", *marked
    return [
        *cells,
        f"{float(f'{1e3 * ours[0]:.3g}'):g}",
        f"{ours[0] / ours[1]:.2f}",
        losses,
    ], ratios


def draw(rows, path):
    figure = Figure(figsize=(8.5, 0.8 + 0.24 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))
    for i, (label, shift) in enumerate([("one thread", -0.19), ("two threads", 0.19)]):
        widths = [ratios[i] - 1 for _, ratios in rows]
        axes.barh([place + shift for place in places], widths, 0.38, left=1, label=label)
    axes.plot([case.target for case, _ in rows], places, "k|", markersize=11, label="target")
    axes.set_yticks(places, [str(case) for case, _ in rows], fontsize=8)
    axes.set(xscale="log", ylim=(len(rows) - 0.4, -0.6), xlabel="times as fast as the fastest peer")
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50], map(str, ticks))
    axes.legend(loc="upper right")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="the rows whose name holds this text")
    parser.add_argument("--chart", help="also draw the ratios to this file")
    options = parser.parse_args()
    print(
        "| Work | Problem | Fastest peer | Target | Ratio, 1 thread | Ratio, 2 threads "
        "| facedl, ms | 2 threads over 1 | Loss, facedl / peer |\n" + "|---" * 9 + "|"
    )
    measured = []
    for case in cases():
        if options.only in str(case):
            row, ratios = measure(case)
            measured.append((case, ratios))
            print("|", " | ".join(row), "|", flush=True)
    if options.chart:
        draw(measured, options.chart)
