"""The numba kernels as a `Backend`. The first import compiles them."""

from edgeruntime.kernels import (
    cascade_numba,
    changes_numba,
    fields_numba,
    reading_numba,
    readout_numba,
    scan_numba,
    step_numba,
)


class NumbaBackend:
    name = "numba"
    runner = staticmethod(cascade_numba.Runner)
    sampler = staticmethod(reading_numba.Sampler)
    reader = staticmethod(reading_numba.Reader)
    stepper = staticmethod(step_numba.Stepper)
    describer = staticmethod(fields_numba.Describer)
    smooth = staticmethod(cascade_numba.smooth)
    read_out = staticmethod(readout_numba.read_out)
    read_sigma = staticmethod(readout_numba.read_sigma)
    fill_strip = staticmethod(scan_numba.fill_strip)
    changed_windows = staticmethod(changes_numba.changed_windows)
    lay_out = staticmethod(scan_numba.lay_out)
    scan = staticmethod(scan_numba.scan)
