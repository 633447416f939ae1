"""Rounding, the logarithm and random numbers."""

from math import frexp, ldexp

TREE, BOOTSTRAP, CHILD, FEATURE, TIE, RANDOM_SPLIT, LEVEL = range(1, 8)


def top(x):
    """The least whole e with x < 2^e, and 0 for 0."""
    return x.bit_length() if isinstance(x, int) else frexp(x)[1]


def snap(x, e):
    """The nearest multiple of 2^e, ties to even."""
    return ldexp(round(ldexp(x, -e)), e)


def log2(x):
    e = top(x * 0.7071067811865476)
    m = ldexp(x, -e)
    s = (m - 1) / (m + 1)
    z = s * s
    h = z * z
    even = 1 + h * (1 / 5 + h * (1 / 9 + h * (1 / 13 + h * (1 / 17))))
    odd = 1 / 3 + h * (1 / 7 + h * (1 / 11 + h * (1 / 15 + h * (1 / 19))))
    return e + 2.8853900817779268 * s * (even + z * odd)


def draw(seed, purpose, i):
    z = (seed + (8 * i + purpose) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def below(z, m):
    return z * m >> 64


def fraction(z):
    return (z >> 11) / 2**53
