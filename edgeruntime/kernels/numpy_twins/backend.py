"""The numpy kernels as a `Backend`. They leave their scratch unused, as numpy makes its own."""

from edgeruntime.kernels.numpy_twins import cascade, changes, estimators, face, scan, spotter, step, tables, text


class NumpyBackend:
    name = "numpy"
    model_tables = staticmethod(tables.Tables)
    fit = staticmethod(cascade.fit)
    sample = staticmethod(estimators.sample)
    estimate = staticmethod(estimators.estimate)
    step = staticmethod(step.step)
    describe = staticmethod(face.describe)
    write_text = staticmethod(text.write_text)
    blur = staticmethod(cascade.blur)
    fill_strip = staticmethod(scan.fill_strip)
    changed_windows = staticmethod(changes.changed_windows)
    detector_tables = staticmethod(scan.detector_tables)
    scan = staticmethod(scan.scan)
    spotter_tables = staticmethod(spotter.SpotterTables)
    spot = staticmethod(spotter.spot)
