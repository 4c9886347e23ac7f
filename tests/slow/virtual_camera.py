"""Run inside the camera root: the daemon on the real picamera2, patched only where a virtual camera is not a Pi's."""

import contextlib
import mmap
import os
import runpy
import sys
from unittest.mock import MagicMock

sys.modules["kms"] = MagicMock()  # there is no display

import libcamera  # noqa: E402
import picamera2.picamera2  # noqa: E402
from picamera2.allocators.allocator import Allocator  # noqa: E402


class MemoryAllocator(Allocator):
    """Buffers in ordinary memory, as there is no DMA heap."""

    def __init__(self):
        super().__init__()
        self.by_stream, self.mapped_buffers = {}, {}
        self.sync = lambda _, buffer, write: contextlib.nullcontext(self.mapped_buffers[buffer])

    def allocate(self, configuration, use_case):
        if os.environ.get("SENSOR_MODES"):
            print("allocated", file=sys.stderr)
        for stream in configuration:
            self.by_stream[stream.stream] = [self._buffer(stream) for _ in range(stream.buffer_count)]

    def _buffer(self, stream):
        descriptor, luma = os.memfd_create("frame"), stream.stride * stream.size.height
        os.ftruncate(descriptor, stream.frame_size)
        planes = [libcamera.FrameBuffer.Plane() for _ in range(3)]
        for plane, offset, length in zip(planes, (0, luma, luma * 5 // 4), (luma, luma // 4, luma // 4), strict=True):
            plane.fd, plane.offset, plane.length = descriptor, offset, length
        buffer = libcamera.FrameBuffer(planes)
        self.mapped_buffers[buffer] = mmap.mmap(descriptor, stream.frame_size)
        return buffer

    def buffers(self, stream):
        return self.by_stream[stream]


picamera2.picamera2.DmaAllocator = MemoryAllocator
picamera2.Picamera2._get_raw_modes = lambda self: [{"format": "NV12", "size": (640, 480)}]  # it has no raw stream
if os.environ.get("SENSOR_MODES"):  # it has none, so configure it as picamera2 does for each mode of a real sensor

    def sensor_modes(camera):
        for _ in range(int(os.environ["SENSOR_MODES"])):
            camera.configure(camera.create_preview_configuration({"format": "YUV420"}))
            print("configured", file=sys.stderr)
        return []

    controls = picamera2.Picamera2.camera_controls.fget
    picamera2.Picamera2.camera_controls = property(lambda camera: controls(camera) | {"ScalerCrop": None})
    picamera2.Picamera2.sensor_modes = property(sensor_modes)
if os.environ.get("BUSY_SECONDS"):
    import threading

    threading.Timer(float(os.environ["BUSY_SECONDS"]), picamera2.Picamera2(0).close).start()
runpy.run_module("edgeruntime", run_name="__main__")
