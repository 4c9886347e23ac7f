"""The numba kernels as a `Backend`. The first import compiles them."""

from edgeruntime.kernels.numba_twins import cascade, changes, estimators, face, scan, spotter, step, text
from edgeruntime.kernels.numba_twins.jit import entry_point
from edgeruntime.kernels.shared.compiled import CompiledTables


class NumbaBackend(CompiledTables):
    name = "numba"
    fit = entry_point(cascade.fit)
    sample = entry_point(estimators.sample)
    estimate = entry_point(estimators.estimate)
    step = entry_point(step.step)
    describe = entry_point(face.describe)
    write_text = entry_point(text.write_text)
    blur = entry_point(cascade.blur)
    fill_strip = entry_point(scan.fill_strip)
    changed_windows = entry_point(changes.changed_windows)
    scan = entry_point(scan.scan)
    spot = entry_point(spotter.spot)
