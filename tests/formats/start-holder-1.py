"""Starts a holder and its shell as a bridge of version 1 did, and then drops the link.

Usage: start-holder-1.py HOLDER.py ID
"""

import json
import struct
import subprocess
import sys

holder, name = sys.argv[1:]
link = subprocess.Popen(
    [sys.executable, "-IS", holder, "boxterm-holder", ""],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    stderr=subprocess.DEVNULL,
)
start = {
    "script": "echo holder=$PPID.; exec sh",
    "term": "xterm",
    "modes": {"keys": {}, "flags": {}},
    "timeout": 300,
}
header = struct.Struct("!cQI")


def receive():
    kind, _, length = header.unpack(link.stdout.read(header.size))
    return kind, link.stdout.read(length)


link.stdin.write(json.dumps({"id": name, "start": start}).encode() + b"\n")
link.stdin.flush()
assert receive()[0] == b"H"
resume = b'{"offset":0,"size":[24,80,0,0]}'
link.stdin.write(header.pack(b"R", 0, len(resume)) + resume)
link.stdin.flush()
output = b""
while b"." not in output:
    output += receive()[1]
print(output.decode())
link.stdin.close()
link.wait()
