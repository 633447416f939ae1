"""Grades: values in 16 bits, so that a vector holds four times as many.

A greater value never has a lower grade. So unequal grades tell the order of two values, and equal
ones tell nothing.
"""

from libc.float cimport DBL_MAX
from libc.math cimport isinf

from sapwood._core._simd cimport Reals, add, larger, multiply, smaller, splat, subtract

cdef enum:
    TOP_GRADE = 30000  # which leaves room to add a crown's tracks


cdef struct Span:  # of a feature's finite thresholds
    double low
    double high


cdef struct Scale:
    double middle
    double factor


cdef inline Span no_span() noexcept nogil:
    return Span(DBL_MAX, -DBL_MAX)


cdef inline void widen(Span* span, double threshold) noexcept nogil:
    if not isinf(threshold):
        span.low, span.high = min(span.low, threshold), max(span.high, threshold)


cdef inline Scale scale_for(Span span) noexcept nogil:
    """Spread the span over nearly all grades. The factor is positive and finite."""
    cdef double half = max(span.high / 2 - span.low / 2, 1e-300)
    return Scale(span.low / 2 + span.high / 2, 0.49 * TOP_GRADE / half)


cdef inline Reals grade(Reals x, Scale scale) noexcept nogil:
    """Its whole part is the grade. That of NaN is the lowest."""
    x = add(multiply(subtract(x, splat(scale.middle)), splat(scale.factor)), splat(TOP_GRADE // 2))
    return smaller(larger(x, splat(0)), splat(TOP_GRADE))
