"""Apache Kafka as a child process, listening on loopback only."""

import base64
import ctypes
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from pipeline.kafka.broker.jars import find_jars, find_java
from pipeline.kafka.broker.settings import LOOPBACK, SINGLE_NODE, free_port
from producers.base.errors import BluewatchError

START_SECONDS = 120
STOP_SECONDS = 30
STARTED = "Kafka Server started"
STORAGE_TOOL = "kafka.tools.StorageTool"
PR_SET_PDEATHSIG = 1
JVM_OPTIONS = (
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dlog4j2.configurationFile=log4j2.properties",
)
LOGGING = """\
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=[%d] %p %m%n
rootLogger.level=WARN
rootLogger.appenderRef.out.ref=out
logger.start.name=kafka.server.KafkaRaftServer
logger.start.level=INFO
"""


class NativeBroker:
    """Kafka with its data in `data_dir`, which it finds again at the next start."""

    def __init__(
        self,
        port: int,
        data_dir: Path,
        say: Callable[[str], None] = lambda _: None,
        overrides: Mapping[str, str] | None = None,
    ) -> None:
        self.address = f"{LOOPBACK}:{port}"
        self.log = data_dir / "broker.log"
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self.format_options = [f"--cluster-id={cluster}", "--config=server.properties"]
        self._port = port
        self._dir = data_dir
        self._overrides = overrides or {}
        self._java = [find_java(), *JVM_OPTIONS, "-cp", str(find_jars(say).resolve() / "*")]
        self._lock = FileLock(data_dir / "broker.lock", timeout=0)
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Return once the broker takes requests."""
        try:
            self._claim()
            self._configure()
            new = not (self._dir / "kafka" / "meta.properties").exists()
            if new and self._spawn(STORAGE_TOOL, "format", *self.format_options).wait():
                raise self.failure("could not format its storage")
            process = self._spawn("kafka.Kafka", "server.properties")
            deadline = time.monotonic() + START_SECONDS
            while STARTED not in self.log.read_text(errors="replace"):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise self.failure("did not start")
                time.sleep(0.05)
        except BaseException:
            self.kill()
            raise

    def wait(self) -> None:
        if self._process is not None:
            self._process.wait()

    def stop(self) -> None:
        """Shut down cleanly."""
        try:
            if self._process is not None:
                self._process.terminate()
                self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.kill()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
        self._lock.release(force=True)

    def failure(self, what: str) -> BluewatchError:
        lines = self.log.read_text(errors="replace").splitlines()
        causes = "\n".join([line for line in lines if not line.startswith("\t")][-5:])
        return BluewatchError(f"Kafka {what}. From {self.log}:\n{causes}")

    def _claim(self) -> None:
        self._dir.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise BluewatchError(f"Another broker is using {self._dir}.") from None
        try:
            socket.create_server((LOOPBACK, self._port)).close()
        except OSError as error:
            raise BluewatchError(
                f"Cannot listen on {self.address}: {error.strerror}. Choose another --port."
            ) from error

    def _configure(self) -> None:
        controller = f"{LOOPBACK}:{free_port()}"
        settings = {
            **SINGLE_NODE,
            "log.dirs": "kafka",
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"PLAINTEXT://{self.address}",
            **self._overrides,
        }
        settings["advertised.listeners"] = settings["listeners"]
        settings["listeners"] += f",CONTROLLER://{controller}"
        lines = "".join(f"{name}={value}\n" for name, value in settings.items())
        (self._dir / "server.properties").write_text(lines)
        (self._dir / "log4j2.properties").write_text(LOGGING)

    def _spawn(self, *arguments: str) -> subprocess.Popen[bytes]:
        # In a session of its own, so that Ctrl-C reaches us first and clients stop before Kafka.
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                [*self._java, *arguments],
                cwd=self._dir,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=die_with_parent(),
            )
        return self._process


def die_with_parent() -> Callable[[], object] | None:
    """A `preexec_fn` after which even `kill -9` of this process leaves no child behind (Linux)."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
