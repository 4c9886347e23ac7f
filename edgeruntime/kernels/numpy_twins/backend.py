"""The numpy kernels as a `Backend`."""

from edgeruntime.kernels import cascade_numpy, changes_numpy, reading_numpy, readout_numpy, scan_numpy, step_numpy
from edgeruntime.kernels.fields import Gauges
from edgeruntime.model.arrays import ModelData


class NumpyBackend:
    name = "numpy"
    runner = staticmethod(cascade_numpy.Runner)
    sampler = staticmethod(reading_numpy.Sampler)
    reader = staticmethod(reading_numpy.Reader)
    stepper = staticmethod(step_numpy.Stepper)
    smooth = staticmethod(cascade_numpy.smooth)
    read_out = staticmethod(readout_numpy.read_out)
    read_sigma = staticmethod(readout_numpy.read_sigma)
    fill_strip = staticmethod(scan_numpy.fill_strip)
    changed_windows = staticmethod(changes_numpy.changed_windows)
    lay_out = staticmethod(scan_numpy.lay_out)
    scan = staticmethod(scan_numpy.scan)

    @staticmethod
    def describer(model: ModelData, gauges: Gauges) -> None:
        """A face's own fields are numpy's way to its text."""
