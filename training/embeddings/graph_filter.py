"""Each model's graph filter, as a polynomial in the normalized adjacency."""

from numpy.polynomial import Polynomial

from training.settings import Settings


def jacobi_mean(order: int, a: float, b: float) -> Polynomial:
    """JGCF's band-stop filter: the mean of the Jacobi polynomials P0 to P`order`."""
    x = Polynomial([0, 1])
    terms = [x**0, (a - b) / 2 + (a + b + 2) / 2 * x]
    for k in range(2, order + 1):
        s = 2 * k + a + b
        t1 = s * (s - 1) / (2 * k * (k + a + b))
        t2 = (s - 1) * (a * a - b * b) / (2 * k * (k + a + b) * (s - 2))
        t3 = (k + a - 1) * (k + b - 1) * s / (k * (k + a + b) * (s - 2))
        terms.append((t1 * x + t2) * terms[-1] - t3 * terms[-2])
    return sum(terms[1:], terms[0]) / (order + 1)


def graph_filter(settings: Settings) -> Polynomial:
    if settings.has_band_pass:
        return jacobi_mean(settings.order, settings.a, settings.b)
    layers = 1 if settings.model == "bpr" else settings.order + 1
    return Polynomial([1 / layers] * layers)
