"""The holder: keeps a shell on a PTY in a box while links to it come and go.

It is sent over each link, and never stored. That process hands its standard input and output to the
one that stays, which may be of an earlier release: add, never change. It needs only Python 3.6.

A frame is a kind, an offset and a length, and then terminal bytes or JSON. The offset says how much
of the other side's bytes have been written to a terminal. tests/formats/README.md lists them.
"""

import array
import contextlib
import fcntl
import json
import os
import re
import select
import signal
import socket
import stat
import struct
import subprocess
import sys
import termios
import time
from typing import Any, Dict, List, Optional

VERSION = 1
HEADER = struct.Struct("!cQI")
BASES = ["/tmp", "/dev/shm", "/var/tmp"]
KEEP = 4 << 20
# The shell waits for a link that is this far behind, unless that has been silent for this long.
WINDOW, SILENT_SECS = 1 << 20, 3
BATCH = 64 << 10
MAX_LINE = 4096
# An echo usually comes sooner, and then carries the acknowledgement.
ACK_SECS = 0.2
MODE_CHANGE = re.compile(rb"\x1b\[\?([0-9;]+)([hl])")
# Those that can be set again with no side effect but on the alternate screen.
MODES = b"1 7 25 47 1000 1002 1003 1004 1005 1006 1015 1047 1049 2004".split()
Request = Dict[str, Any]


class Output:
    """The last of what the shell printed, and the modes that it had set before that."""

    def __init__(self) -> None:
        # Not one array, which would be copied whole as it moves on.
        self.blocks = [b""]
        self.start = self.end = 0
        self.modes: Dict[bytes, bytes] = {}

    def add(self, data: bytes) -> None:
        if len(self.blocks[-1]) < 2 * MAX_LINE:
            self.blocks[-1] += data
        else:
            self.blocks.append(data)
        self.end += len(data)
        while self.end - self.start - len(self.blocks[0]) >= KEEP:
            self.drop(self.blocks.pop(0))

    def drop(self, block: bytes) -> None:
        # If it can be helped, what is left does not begin inside a line or a sequence.
        line, sequence = (block.rfind(mark, -MAX_LINE) for mark in b"\n\x1b")
        cut = max(line + 1, sequence) or len(block)
        self.blocks[0] = block[cut:] + self.blocks[0]
        self.start += cut
        for modes, setting in MODE_CHANGE.findall(block, 0, cut) if b"?" in block else []:
            for mode in filter(MODES.__contains__, modes.split(b";")):
                self.modes.pop(mode, None)
                self.modes[mode] = b"\x1b[?" + mode + setting

    def read(self, offset: int) -> bytes:
        """To the end of its block."""
        start = self.end
        for block in reversed(self.blocks):
            start -= len(block)
            if start <= offset:
                break
        return block[offset - start :]


class Shell:
    def __init__(self, start: Request, size: List[int]) -> None:
        self.pty, slave = os.openpty()
        self.resize(size)
        modes = termios.tcgetattr(slave)
        modes[0] |= 0x4000  # IUTF8, which Python does not name.
        for name, key in start["modes"]["keys"].items():
            index = getattr(termios, "V" + name.replace("rprnt", "reprint").upper())
            modes[6][index] = os.fpathconf(slave, "PC_VDISABLE") if key is None else key
        for name, is_on in start["modes"]["flags"].items():
            index, bit = 0 if name.startswith("i") else 3, getattr(termios, name.upper())
            modes[index] = modes[index] | bit if is_on else modes[index] & ~bit
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        os.environ["TERM"] = start["term"]
        if "SSH_CONNECTION" in os.environ:
            os.environ["SSH_TTY"] = os.ttyname(slave)
        # It holds the shell's variables, and other users can read an argument.
        os.environb[b"BOXTERM_SCRIPT"] = start["script"].encode()
        self.process = subprocess.Popen(
            ["sh", "-c", 'eval "unset BOXTERM_SCRIPT; $BOXTERM_SCRIPT"'],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        os.chdir("/")
        os.set_blocking(self.pty, False)
        self.is_open = True

    def resize(self, size: List[int]) -> None:
        fcntl.ioctl(self.pty, termios.TIOCSWINSZ, struct.pack("4H", *size))

    def read(self) -> bytes:
        """The kernel gives a few KiB at a time. A short read is an echo, and all that there is."""
        pieces, count = [], 0
        try:
            while self.is_open and count < BATCH and not 0 < count <= 64:
                pieces.append(os.read(self.pty, BATCH))
                count, self.is_open = count + len(pieces[-1]), bool(pieces[-1])
        except OSError as error:
            self.is_open = isinstance(error, BlockingIOError)
        return b"".join(pieces)

    def hang_up(self) -> None:
        """As when a terminal window closes: the foreground job dies, and a `nohup` job lives."""
        for number in signal.SIGHUP, signal.SIGCONT:
            self.process.send_signal(number)
        with contextlib.suppress(OSError):
            job = os.tcgetpgrp(self.pty)
            if job > 1:
                os.killpg(job, signal.SIGHUP)
        os.close(self.pty)
        try:
            self.process.wait(2)
        except subprocess.TimeoutExpired:
            self.process.kill()


class Link:
    """The standard input and output of a process that waits for `caller` to close."""

    def __init__(self, caller: socket.socket) -> None:
        caller.settimeout(SILENT_SECS)
        _, [(_, _, fds)], _, _ = caller.recvmsg(1, socket.CMSG_SPACE(8))
        self.caller = caller
        self.source, self.sink = array.array("i", fds)
        os.set_blocking(self.sink, False)
        # F_SETPIPE_SZ, so that a frame takes one write.
        with contextlib.suppress(OSError):
            fcntl.fcntl(self.sink, 1031, 4 * BATCH)
        self.unread = self.unsent = b""
        self.sent: Optional[int] = None
        self.ack_at: Optional[float] = None
        self.has_exit = False

    def send(self, kind: bytes, offset: int, payload: bytes = b"") -> None:
        self.unsent += HEADER.pack(kind, offset, len(payload)) + payload
        self.ack_at = None
        self.flush()

    def flush(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self.unsent = self.unsent[os.write(self.sink, self.unsent) :]

    def close(self) -> None:
        os.close(self.source)
        os.close(self.sink)
        self.caller.close()


class Holder:
    def __init__(self, home: str, start: Request) -> None:
        self.home, self.start = home, start
        self.listener = listen(home)
        self.link: Optional[Link] = None
        self.shell: Optional[Shell] = None
        self.status: Optional[int] = None
        self.output = Output()
        self.input = b""
        self.typed = self.acked = 0
        self.heard_at = self.behind_at = self.checked_at = time.monotonic()
        self.agent: Optional[str] = None

    def run(self) -> None:
        exits, on_signal = os.pipe()
        os.set_blocking(on_signal, False)
        signal.set_wakeup_fd(on_signal)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, lambda *_: sys.exit())
        try:
            # With no shell yet, the server may not know that there is anything to end.
            while time.monotonic() - self.heard_at < (self.start["timeout"] if self.shell else 60):
                try:
                    self.turn(exits)
                except Exception:
                    # Even a frame that makes no sense costs only the link, and not the shell.
                    self.replace_link(None)
        finally:
            if self.shell:
                self.shell.hang_up()
            remove(self.home)
            if self.link:
                self.link.send(b"G", self.typed)

    def turn(self, exits: int) -> None:
        link, shell, now = self.link, self.shell, time.monotonic()
        readers, writers, wait = [self.listener.fileno(), exits], [], 10.0
        is_behind = link and self.output.end - self.acked >= WINDOW
        self.behind_at = self.behind_at if is_behind else now
        patience = max(self.heard_at, self.behind_at) + SILENT_SECS - now
        if is_behind and patience > 0:
            wait = patience
        elif shell and shell.is_open:
            readers.append(shell.pty)
        if shell and self.input:
            writers.append(shell.pty)
        if link:
            readers.append(link.source)
            if link.unsent:
                writers.append(link.sink)
            elif link.ack_at:
                wait = min(wait, link.ack_at - now)
        wait = min(wait, self.heard_at + self.start["timeout"] - now)
        ready, has_room, _ = select.select(readers, writers, [], max(wait, 0))

        if shell and shell.pty in ready:
            self.output.add(shell.read())
        if exits in ready and os.read(exits, 64) and shell and shell.process.poll() is not None:
            # A background job that floods cannot keep the session open.
            for _ in range(4):
                self.output.add(shell.read())
            self.status, shell.is_open = shell.process.returncode, False
        if self.listener.fileno() in ready:
            return self.replace_link(Link(self.listener.accept()[0]))
        if link and link.source in ready:
            self.receive(link)
        if self.input:
            self.type()
        if link:
            if link.sink in has_room:
                link.flush()
            self.transmit(link)
        if now > self.checked_at + 10:
            self.keep_socket()

    def replace_link(self, link: Optional[Link]) -> None:
        if self.link:
            self.link.close()
        self.link, self.input = link, b""
        self.keep_socket()
        if link:
            self.heard_at = time.monotonic()
            link.send(b"H", self.typed, encode(version=VERSION, end=self.output.end))

    def keep_socket(self) -> None:
        """Someone may clean out /tmp, and systemd-tmpfiles removes what looks old there."""
        self.checked_at = time.monotonic()
        with contextlib.suppress(OSError):
            if not os.path.exists(self.home + "/socket"):
                self.listener = listen(self.home)
            agent = self.home + "/agent"
            if os.path.islink(agent):
                self.agent = os.readlink(agent)
                os.utime(agent, follow_symlinks=False)
            elif self.agent:
                os.symlink(self.agent, agent)

    def receive(self, link: Link) -> None:
        data = os.read(link.source, BATCH)
        if not data:
            raise EOFError
        self.heard_at = time.monotonic()
        link.ack_at = link.ack_at or self.heard_at + ACK_SECS
        link.unread += data
        while len(link.unread) >= HEADER.size:
            kind, acked, length = HEADER.unpack_from(link.unread)
            end = HEADER.size + length
            if len(link.unread) < end:
                break
            payload, link.unread = link.unread[HEADER.size : end], link.unread[end:]
            self.acked = acked
            if kind == b"D":
                self.input += payload
            elif kind == b"R":
                resume = json.loads(payload.decode())
                link.sent = resume["offset"]
                self.shell = self.shell or self.start_shell(link, resume["size"])
                self.shell.resize(resume["size"])
            elif kind == b"S" and self.shell:
                self.shell.resize(json.loads(payload.decode())["size"])
            elif kind == b"B":
                sys.exit()

    def start_shell(self, link: Link, size: List[int]) -> Shell:
        try:
            return Shell(self.start, size)
        except (OSError, subprocess.SubprocessError) as error:
            link.send(b"F", 0, encode(why=str(error)))
            sys.exit()

    def type(self) -> None:
        count = len(self.input)
        try:
            if self.shell and self.shell.is_open:
                count = os.write(self.shell.pty, self.input)
        except BlockingIOError:
            return
        except OSError:
            pass  # Nothing has the terminal open to read it.
        self.input, self.typed = self.input[count:], self.typed + count
        if self.link:
            now, is_due = time.monotonic(), self.typed % BATCH < count
            self.link.ack_at = now if is_due else self.link.ack_at or now + ACK_SECS

    def transmit(self, link: Link) -> None:
        output = self.output
        while link.sent is not None and not link.unsent:
            if link.sent < output.start:
                link.sent, modes = output.start, b"".join(output.modes.values()).decode()
                link.send(b"K", self.typed, encode(offset=link.sent, modes=modes))
            elif link.sent < min(output.end, self.acked + WINDOW):
                data = output.read(link.sent)
                link.sent += len(data)
                link.send(b"D", self.typed, data)
            elif self.status is not None and link.sent == output.end and not link.has_exit:
                link.has_exit = True
                link.send(b"X", self.typed, encode(status=self.status))
            else:
                break
        if link.ack_at and not link.unsent and time.monotonic() >= link.ack_at:
            link.send(b"A", self.typed)


def encode(**fields: object) -> bytes:
    return json.dumps(fields).encode()


def is_private(home: str) -> bool:
    """After a reboot, another user could have made one of this name."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        found = os.lstat(home)
        return found.st_uid == os.geteuid() and found.st_mode & ~0o7700 == stat.S_IFDIR
    return False


def listen(home: str) -> socket.socket:
    if not is_private(home):
        os.mkdir(home, 0o700)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(home + "/socket")
    listener.listen(16)
    return listener


def remove(home: str) -> None:
    with contextlib.suppress(OSError):
        if is_private(home):
            for name in os.listdir(home):
                os.unlink(os.path.join(home, name))
            os.rmdir(home)


def start_holder(homes: List[str], start: Request) -> None:
    for home in homes:
        try:
            holder = Holder(home, start)
            break
        except OSError:
            remove(home)
    else:
        sys.exit("no socket can be made in the box, in any of " + ", ".join(BASES))
    if os.fork():
        os.wait()
        return holder.listener.close()
    os.setsid()
    if os.fork():
        os._exit(0)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for fd in range(3):
        os.dup2(nowhere, fd)
    if "SSH_AUTH_SOCK" in os.environ:
        os.environ["SSH_AUTH_SOCK"] = home + "/agent"
    # Python sets this for itself where there is no locale. The argument is what it was before.
    if not sys.argv[2]:
        os.environ.pop("LC_CTYPE", None)
    try:
        holder.run()
    finally:
        os._exit(0)


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline().decode())
    homes = [base + "/boxterm-" + request["id"] for base in BASES]
    if request["start"]:
        start_holder(homes, request["start"])
    caller = socket.socket(socket.AF_UNIX)
    for home in filter(is_private, homes):
        try:
            caller.connect(home + "/socket")
        except (FileNotFoundError, ConnectionRefusedError):
            remove(home)
            continue
        # Each link forwards the agent at a new path.
        with contextlib.suppress(KeyError, OSError):
            os.symlink(os.environ["SSH_AUTH_SOCK"], home + "/agent.new")
            os.rename(home + "/agent.new", home + "/agent")
        caller.sendmsg([b"L"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0, 1]))])
        caller.recv(1)
        return
    os.write(1, HEADER.pack(b"G", 0, 0))


main()
