"""A stand-in for CuPy that computes with NumPy but, as CuPy does, refuses to mix host and device arrays.

It shows that the code moves every array that it should. It says nothing about CuPy itself or about a GPU.
"""

import operator

import numpy as np


def _host(value, upload=False):
    if isinstance(value, ndarray):
        return value.data
    if isinstance(value, np.ndarray) and not upload:
        raise TypeError("a host array was given to a device operation")
    return type(value)(_host(item, upload) for item in value) if type(value) in (tuple, list) else value


def _device(value):
    if isinstance(value, tuple) and value and isinstance(value[0], np.ndarray):
        return tuple(map(_device, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _wrapped(thing, upload=False):
    def call(*arguments, **options):
        return _device(thing(*_host(arguments, upload), **{name: _host(value) for name, value in options.items()}))

    return call if callable(thing) else _device(thing)


class ndarray:
    __cuda_array_interface__ = __array_ufunc__ = None

    def __init__(self, data):
        self.data = data

    def get(self):
        return self.data.copy()

    def __array__(self, *_, **__):
        raise TypeError("a device array was given to a host operation")

    def __getattr__(self, name):
        return getattr(self.data, name) if name == "dtype" else _wrapped(getattr(self.data, name))


for name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"]:
    function = getattr(operator, f"__{name}__")
    setattr(ndarray, f"__{name}__", _wrapped(function))
    setattr(ndarray, f"__r{name}__", _wrapped(lambda a, b, function=function: function(b, a)))
    setattr(ndarray, f"__i{name}__", _wrapped(getattr(operator, f"__i{name}__")))
for name in ["lt", "le", "gt", "ge", "eq", "ne", "neg", "invert", "getitem", "setitem", "len", "bool", "float", "int"]:
    setattr(ndarray, f"__{name}__", _wrapped(getattr(np.ndarray, f"__{name}__")))


class linalg:
    eigh, cholesky, norm = map(_wrapped, (np.linalg.eigh, np.linalg.cholesky, np.linalg.norm))


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return _wrapped(getattr(np, name), upload=name == "asarray")
