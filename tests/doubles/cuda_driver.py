"""Stands in for `pycuda.driver`. Copies wait for the stream, so a missing synchronisation shows."""

import ctypes

import numpy as np

contexts = []
pagelocked_empty = np.empty


def init():
    pass


class Device:
    def __init__(self, number):
        pass

    def name(self):
        return "a test double"

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        return Context()


class Context:
    def push(self):
        contexts.append(self)

    def pop(self):
        contexts.pop()

    @staticmethod
    def synchronize():
        Stream.finish_all()


class Stream:
    handle = 1
    pending = []  # noqa: RUF012

    def synchronize(self):
        self.finish_all()

    @classmethod
    def finish_all(cls):
        while cls.pending:
            cls.pending.pop(0)()


class Allocation:
    def __init__(self, size):
        assert contexts, "no context is current"
        self.memory = np.empty(size, np.uint8)

    def __int__(self):
        return self.memory.ctypes.data


mem_alloc = Allocation


def memcpy_htod(device, host):
    ctypes.memmove(int(device), host.ctypes.data, host.nbytes)


def memcpy_dtoh(host, device):
    ctypes.memmove(host.ctypes.data, int(device), host.nbytes)


def memcpy_htod_async(device, host, stream):
    stream.pending.append(lambda: memcpy_htod(device, host))


def memcpy_dtoh_async(host, device, stream):
    stream.pending.append(lambda: memcpy_dtoh(host, device))
