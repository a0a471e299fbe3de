"""Every speed figure, with its peers, in one run: python -m benchmarks.speed"""

from statistics import median
from timeit import repeat

from benchmarks import mixed, serving, state, training
from benchmarks.commands import row
from benchmarks.data import SHAPES
from tests.processes import run

if __name__ == "__main__":
    row("--help", f"{median(repeat(lambda: run('train', '--help'), number=1)):.2f} s")
    costs = {name: training.main(name) for name in ("lastfm", "epinions", *SHAPES)}
    row("ten-x", "train", f"{costs['ten-x'].seconds / costs['epinions'].seconds:.1f}x epinions")
    for name in ("timed-gowalla", "timed-ciao"):
        training.with_times(name)
    for name in ("epinions", *SHAPES, "timed-gowalla"):
        serving.main(name)
    mixed.main()
    state.main()
    training.two_processes("ciao")
