"""A live NMEA feed: a TCP server to connect to, or a UDP port to listen on.

A thread notes when each piece arrives, so that a slow consumer cannot bend the times of sentences
that carry none. This is the only module of the package that reads a clock.
"""

import queue
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from producers.ais.fixes import Fixes, Skipped
from producers.ais.names import Names
from producers.ais.nmea import Decoder
from producers.ais.watermark import Silence
from producers.base.errors import BluewatchError

LOOPBACK = "127.0.0.1"
TICK_SECONDS = 0.25
CONNECT_SECONDS = 5.0
MAX_RETRY_SECONDS = 8.0
DEAD_SECONDS = 600.0
"""A connection that is silent for this long is made anew: its peer may have lost power."""
_TCP_BYTES, _DATAGRAM_BYTES = 1 << 13, 1 << 16
_BACKLOG_PIECES = 4096
_PIECES_AT_ONCE = 64
_WHOLE_SENTENCE = re.compile(rb"\*[0-9A-Fa-f]{2}(,\d{10,})?\Z")


@dataclass(frozen=True, slots=True)
class _Piece:
    lines: bytes
    arrival: float
    waited: float


def listen(
    url: str, stop: threading.Event, skipped: Skipped, names: Names, notify: Callable[[str], None]
) -> Iterator[Fixes | Silence]:
    """Fixes as they come, until `stop` is set. Only the first connection's failure is an error."""
    receiver = _Receiver(url, stop, notify)
    decoder = Decoder(skipped, names)
    silent = 0.0
    receiver.start()
    try:
        while receiver.is_alive() or not receiver.pieces.empty():
            pieces = []
            with suppress(queue.Empty):
                pieces.append(receiver.pieces.get(timeout=TICK_SECONDS))
                while len(pieces) < _PIECES_AT_ONCE:
                    pieces.append(receiver.pieces.get_nowait())
            for piece in pieces:
                decoder.arrived(piece.arrival)
                decoder.feed(piece.lines)
                silent += piece.waited
            if len(fixes := decoder.take()):
                yield fixes
                silent = 0.0
            elif silent >= 1:
                yield Silence(silent)
                silent = 0.0
        decoder.finish()
    finally:
        receiver.abandoned = True


class _Receiver(threading.Thread):
    def __init__(self, url: str, stop: threading.Event, notify: Callable[[str], None]) -> None:
        super().__init__(name="ais-receiver", daemon=True)
        self.pieces: queue.Queue[_Piece] = queue.Queue(_BACKLOG_PIECES)
        self.abandoned = False
        self._stopping, self._notify = stop, notify
        self._tcp, self._address = _parse(url)
        self._name = "{}:{}".format(*self._address)
        self._epoch = time.time() - time.monotonic()
        self._passed_on = time.monotonic()
        try:
            self._socket = self._open()
        except (OSError, UnicodeError) as error:
            verb = "connect to" if self._tcp else "listen on"
            raise BluewatchError(f"cannot {verb} {self._name}: {error}.") from error
        notify(f"{'Connected to' if self._tcp else 'Listening on'} {self._name}.")

    @property
    def _wanted(self) -> bool:
        return not (self.abandoned or self._stopping.is_set())

    def _open(self) -> socket.socket:
        if self._tcp:
            return socket.create_connection(self._address, CONNECT_SECONDS)
        family, kind, _, _, address = socket.getaddrinfo(*self._address, type=socket.SOCK_DGRAM)[0]
        port = socket.socket(family, kind)
        try:
            port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
            port.bind(address)
        except OSError:
            port.close()
            raise
        return port

    def run(self) -> None:
        while self._wanted:
            with self._socket:
                cause = self._read()
            if self._wanted:
                self._notify(f"Lost {self._name} ({cause}). Reconnecting.")
                self._reopen()

    def _read(self) -> str:
        """Pass on whole lines until the connection ends, and return why it did."""
        self._socket.settimeout(TICK_SECONDS)
        rest, heard, cause = b"", time.monotonic(), "silent for too long"
        while self._wanted and not (self._tcp and time.monotonic() - heard > DEAD_SECONDS):
            try:
                data = self._socket.recv(_TCP_BYTES if self._tcp else _DATAGRAM_BYTES)
            except TimeoutError:
                self._pass_on(b"")
                continue
            except OSError as error:
                cause = str(error)
                break
            if self._tcp and not data:
                cause = "closed by the server"
                break
            if not self._tcp and _WHOLE_SENTENCE.search(data):
                data += b"\n"  # many senders end a datagram's sentence with the datagram
            rest += data
            end = max(rest.rfind(b"\n"), rest.rfind(b"\r")) + 1
            self._pass_on(rest[:end])
            rest, heard = rest[end:][-_TCP_BYTES:], time.monotonic()
        self._pass_on(rest)
        return cause

    def _reopen(self) -> None:
        pause = 2 * TICK_SECONDS
        due = time.monotonic() + pause
        while self._wanted:
            time.sleep(TICK_SECONDS)
            self._pass_on(b"")
            if time.monotonic() >= due:
                with suppress(OSError):
                    self._socket = self._open()
                    self._notify(f"Connected to {self._name} again.")
                    return
                pause = min(2 * pause, MAX_RETRY_SECONDS)
                due = time.monotonic() + pause

    def _pass_on(self, lines: bytes) -> None:
        now = time.monotonic()
        piece = _Piece(lines, self._epoch + now, now - self._passed_on)
        while not self.abandoned:
            with suppress(queue.Full):
                self.pieces.put(piece, timeout=TICK_SECONDS)
                break
        self._passed_on = time.monotonic()  # waiting for the consumer is not the feed's silence


def _parse(url: str) -> tuple[bool, tuple[str, int]]:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.port and parts.username is None and not parts.path.strip("/"):
            return parts.scheme == "tcp", (parts.hostname or LOOPBACK, parts.port)
    raise BluewatchError("name a receiver as tcp://HOST:PORT, udp://:PORT or udp://HOST:PORT.")
