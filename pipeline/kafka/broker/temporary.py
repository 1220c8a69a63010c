"""A broker that leaves nothing behind: a container where Docker answers, else a Java process."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pipeline.kafka.broker.native import STARTED, NativeBroker
from pipeline.kafka.broker.settings import LOOPBACK, SINGLE_NODE, free_port

IMAGE = "apache/kafka:4.2.1"


@contextmanager
def temporary_broker(say: Callable[[str], None] = lambda _: None) -> Iterator[str]:
    """Yield the broker's address. Raises `NoBrokerError` with neither Docker nor Java."""
    with ExitStack() as stack:
        address = None
        if _docker_answers():
            say(f"Starting Kafka in Docker ({IMAGE})")
            try:
                address = stack.enter_context(_container())
            except Exception as error:  # for one, the image cannot be pulled
                say(f"Docker could not run it: {error}")
        yield address or stack.enter_context(_process(say))


@contextmanager
def _process(say: Callable[[str], None]) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="bluewatch-kafka-") as data_dir:
        broker = NativeBroker(free_port(), Path(data_dir), say)
        say(f"Starting Kafka on {broker.address}")
        broker.start()
        try:
            yield broker.address
        finally:
            broker.kill()


def _docker_answers() -> bool:
    try:
        import docker

        return bool(docker.from_env(timeout=3).ping())
    except Exception:  # no `docker` extra, no engine, or no permission to use it
        return False


def container_environment(port: int) -> dict[str, str]:
    """The image turns each KAFKA_A_B variable into the setting a.b."""
    settings = {
        **SINGLE_NODE,
        "listeners": "PLAINTEXT://:9092,INTERNAL://localhost:9094,CONTROLLER://localhost:9093",
        "advertised.listeners": f"PLAINTEXT://{LOOPBACK}:{port},INTERNAL://localhost:9094",
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT"
        ),
        "inter.broker.listener.name": "INTERNAL",
        "controller.quorum.voters": "1@localhost:9093",
    }
    return {f"KAFKA_{name.upper().replace('.', '_')}": value for name, value in settings.items()}


@contextmanager
def _container() -> Iterator[str]:
    from testcontainers.core.config import testcontainers_config
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    testcontainers_config.ryuk_disabled = True  # that reaper would listen on every interface
    port = free_port()
    container = DockerContainer(IMAGE, env=container_environment(port))
    # Docker takes (address, port) here; a bare port would be published on every interface.
    container.ports["9092/tcp"] = (LOOPBACK, port)  # type: ignore[assignment]
    with container.waiting_for(LogMessageWaitStrategy(STARTED)):
        yield f"{LOOPBACK}:{port}"
