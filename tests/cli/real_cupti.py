"""CUPTI's configuration stage, called directly. It shares no code with the product, so it can judge the product."""
import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p

SUFFIXES = ([".sum", ".avg", ".max", ".sum.per_second", ".avg.pct_of_peak_sustained_elapsed"], [".ratio", ".pct"],
            [".avg.pct_of_peak_sustained_elapsed"])


@functools.cache
def library():
    path = os.environ["CUPTI_LIBRARY"]
    # CUPTI asks for this one by its bare name.
    ctypes.CDLL(os.path.join(os.path.dirname(path), "libnvperf_host.so"))
    return ctypes.CDLL(path)


@functools.cache
def structure(types):
    fields = [(f"field{i}", each) for i, each in enumerate((c_size_t, c_void_p, *types))]
    return type("Parameters", (ctypes.Structure,), {"_fields_": fields})


def call(name, *fields):
    """Each field is a type and a value. Gives the fields' values afterwards, or None if the call fails."""
    kind = structure(tuple(each for each, _ in fields))
    parameters = kind(ctypes.sizeof(kind), None, *(value for _, value in fields))
    if getattr(library(), "cuptiProfilerHost" + name)(ctypes.byref(parameters)) != 0:
        return None
    return [getattr(parameters, f"field{i + 2}") for i in range(len(fields))]


def open_chip(chip, sampling):
    return c_void_p, call("Initialize", (c_int, sampling), (c_char_p, chip.encode()), (c_void_p, None), (c_void_p, None))[-1]


@functools.cache
def metrics_of(chip, sampling=False):
    """Each base name, with some of the suffixes that it takes."""
    host = open_chip(chip, sampling)
    metrics = {}
    for kind, suffixes in enumerate(SUFFIXES):
        *_, names, count = call("GetBaseMetrics", host, (c_int, kind), (POINTER(c_char_p), None), (c_size_t, 0))
        metrics.update({name.decode(): suffixes for name in names[:count]})
    call("Deinitialize", host)
    return metrics


def passes(chip, metrics, sampling=False):
    """How many the metrics need together, or None if CUPTI refuses them."""
    host = open_chip(chip, sampling)
    names = (c_char_p * len(metrics))(*(name.encode() for name in sorted(metrics)))
    count = None
    if call("ConfigAddMetrics", host, (POINTER(c_char_p), names), (c_size_t, len(metrics))):
        size = call("GetConfigImageSize", host, (c_size_t, 0))[-1]
        buffer = ctypes.create_string_buffer(size)
        image = (c_size_t, size), (c_void_p, ctypes.addressof(buffer))
        if call("GetConfigImage", host, *image):
            count = call("GetNumOfPasses", *image, (c_size_t, 0))[-1]
    call("Deinitialize", host)
    return count
