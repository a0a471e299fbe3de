"""Every speed figure, with its peers, in one run: python -m benchmarks.speed"""

from statistics import median
from timeit import repeat

from benchmarks import serving, state, training
from benchmarks.commands import row
from benchmarks.data import PUBLIC, SHAPES
from tests.processes import run

if __name__ == "__main__":
    row("--help", f"{median(repeat(lambda: run('train', '--help'), number=1)):.2f} s")
    for name in (*PUBLIC, *SHAPES):
        training.main(name)
        if name != "ciao":
            serving.main(name)
    serving.main("timed-gowalla")
    state.main()
    training.two_processes("ciao")
