"""Every speed figure, with its peers, in one run: python -m benchmarks.speed"""

from statistics import median
from timeit import repeat

from benchmarks import mixed, serving, state, training
from benchmarks.commands import row
from benchmarks.data import SHAPES
from tests.processes import run

if __name__ == "__main__":
    row("--help", f"{median(repeat(lambda: run('train', '--help'), number=1)):.2f} s")
    for name in ("timed-gowalla", "timed-ciao"):
        training.with_times(name)
    serving.main("timed-gowalla")
    mixed.main()
    training.main("lastfm")
    epinions = training.main("epinions")
    serving.main("epinions")
    state.main()
    for name in SHAPES:
        row(name, "train", f"{training.main(name).seconds / epinions.seconds:.1f}x epinions")
        serving.main(name)
    training.two_processes("ciao")
