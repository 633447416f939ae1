"""Takes the GIL every few milliseconds of work, so that Ctrl-C can stop a fit."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject

cdef enum:
    WORK_BETWEEN_CHECKS = 1 << 21  # in rows times features


cdef struct Pace:
    Py_ssize_t work
    PyObject* check  # borrowed: None, or a function that raises to stop a thread


cdef inline int spend(Pace* pace, Py_ssize_t work) except -1 nogil:
    pace.work += work + 8
    return 0 if pace.work < WORK_BETWEEN_CHECKS else allow_interruption(pace)


cdef inline int allow_interruption(Pace* pace) except -1 with gil:
    pace.work = 0
    if <object>pace.check is not None:
        (<object>pace.check)()
    return PyErr_CheckSignals()
