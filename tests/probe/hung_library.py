"""A busy program whose next page of code is on a file system that has stopped answering.

Run it under `unshare --mount`, with an empty folder. The file system is a FUSE server that leaves every read waiting.
"""

import ctypes
import errno
import mmap
import os
import struct
import sys

LOOKUP, GETATTR, OPEN, READ, INIT, INTERRUPT = 1, 3, 14, 15, 26, 36
MAP_FIXED, PAGE = 0x10, mmap.PAGESIZE
JUMP_TO_ITSELF = b"\xeb\xfe"


def attributes(node):
    mode = 0o40755 if node == 1 else 0o100755
    return struct.pack("=QQ44xII20x", node, PAGE, mode, 1)


def serve(device):
    while True:
        operation, unique, node = struct.unpack_from("=4xIQQ", os.read(device, 1 << 20))
        answer = {
            INIT: struct.pack("=II12xI", 7, 22, PAGE),
            LOOKUP: struct.pack("=QQQQ8x", 2, 0, 999, 999) + attributes(2),
            GETATTR: struct.pack("=Q8x", 999) + attributes(node),
            OPEN: bytes(16),
        }.get(operation, b"")
        if operation not in (READ, INTERRUPT):
            os.write(device, struct.pack("=IiQ", 16 + len(answer), 0 if answer else -errno.ENOSYS, unique) + answer)


if __name__ == "__main__":
    libc, device, folder = ctypes.CDLL(None), os.open("/dev/fuse", os.O_RDWR), sys.argv[1]
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
    assert libc.mount(b"hung", folder.encode(), b"fuse", 0, options.encode()) == 0
    if not os.fork():
        serve(device)
    os.close(device)
    code = mmap.mmap(-1, 2 * PAGE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    code[PAGE - 2 : PAGE] = JUMP_TO_ITSELF
    second_page = ctypes.addressof(ctypes.c_char.from_buffer(code, PAGE))
    library = os.open(f"{folder}/library", os.O_RDONLY)
    arguments = second_page, PAGE, mmap.PROT_READ, mmap.MAP_PRIVATE | MAP_FIXED, library, 0
    assert libc.mmap(*map(ctypes.c_long, arguments)) != -1
    ctypes.CFUNCTYPE(None)(second_page - 2)()
