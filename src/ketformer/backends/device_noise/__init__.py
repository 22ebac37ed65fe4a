"""A device's noise, for `Noisy.from_device`.

`calibration` keeps what it reports, `channels` turns a routed circuit into noisy operations, and `model` runs them.
"""

from ketformer.backends.device_noise.model import DeviceNoise

__all__ = ["DeviceNoise"]
