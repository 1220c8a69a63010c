"""Each container's command and environment, run without containers.

Only addresses and paths are replaced. The broker is configured as Kafka's image does it, from the
Compose file's variables, with one more listener that asks for TLS and a password.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from pipeline.kafka.broker.jars import NoBrokerError, find_jars, find_java
from pipeline.kafka.broker.native import JVM_OPTIONS, LOGGING, STARTED, die_with_parent
from pipeline.kafka.broker.settings import LOOPBACK, free_port
from pipeline.kafka.connection import Connection
from pipeline.topics.deployment import Deployment
from tests.deploy import manifests
from tests.deploy.manifests import compose_services
from tests.deploy.support import DEPLOY, output
from tests.kafka_support import read_json, send
from tests.support import ROOT, eventually, unavailable

pytestmark = pytest.mark.xdist_group("natively")

USER, PASSWORD = "bluewatch", "swordfish"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
CHECKOUT = {"PYTHONPATH": str(ROOT)}
"""The environment may have another checkout installed."""


class Host:
    """Stands in for the container engine."""

    def __init__(self, folder):
        self.folder = folder
        self.ports = {port: free_port() for port in ("9092", "19092", "9093", "9464")}
        self.secured = f"{LOOPBACK}:{free_port()}"

    def local(self, text):
        text = re.sub(r"(://|\bkafka|localhost|127\.0\.0\.1):(\d+)", self._address, text)
        for path, own in {
            "/run/secrets/kafka-ca": "ca.pem",
            "/run/secrets/kafka-password": "password",
            "/etc/bluewatch/": "",
            "/var/lib/kafka/data": "data",
        }.items():
            text = text.replace(path, f"{self.folder}/{own}")
        return text

    def _address(self, match):
        port = self.ports.get(match[2], match[2])
        return f"{'://' if match[1] == '://' else ''}{LOOPBACK}:{port}"

    def log_in(self, variables):
        """What a user must fill in: where their Kafka is, and how it checks passwords."""
        return variables | {"BLUEWATCH_BROKER": self.secured, "BLUEWATCH_SASL_MECHANISM": "plain"}

    def environment(self, variables):
        return {name: self.local(value) for name, value in variables.items() if value is not None}

    def deployment(self, prefix):
        return Deployment(Connection(self.local("127.0.0.1:9092")), prefix)

    @contextmanager
    def process(self, name, command, env):
        """Yields its log. It must still be running at the end, and then stop at SIGTERM."""
        log = self.folder / f"{name}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={"PATH": PATH, **CHECKOUT, **env},
                stdout=file,
                stderr=file,
                preexec_fn=die_with_parent(),
            )
        try:
            yield log
            assert process.poll() is None
            process.terminate()
            process.wait(40)
        finally:
            process.kill()
            print(log.read_text()[-3000:])

    @contextmanager
    def container(self, name, arguments, variables):
        """The image's entrypoint, with an empty /tmp. It must compile no kernel."""
        env = manifests.image_environment() | self.environment(variables)
        env |= {
            "NUMBA_CACHE_DIR": str(self.folder / f"{name}-tmp" / "kernels"),
            "NUMBA_DEBUG_CACHE": "1",
            "PYTHONUNBUFFERED": "1",
            "BLUEWATCH_METRICS_HOST": LOOPBACK,
            "BLUEWATCH_METRICS_PORT": str(self.ports[env["BLUEWATCH_METRICS_PORT"]]),
        }
        with self.process(name, [self.folder / "entrypoint", *arguments], env) as log:
            yield
        assert "data loaded" in log.read_text()
        assert "data saved" not in log.read_text()

    def answers(self, path):
        url = self.local(f"http://127.0.0.1:9464{path}")
        with suppress(OSError), urllib.request.urlopen(url, timeout=5) as response:
            return response.read().decode() or True


@pytest.fixture(scope="module")
def exercise():
    return compose_services("compose.yaml", GRAFANA_PASSWORD=PASSWORD)


@pytest.fixture(scope="module")
def host(tmp_path_factory, exercise):
    host = Host(tmp_path_factory.mktemp("host"))
    with kafka(host, exercise["kafka"]["environment"]) as log:
        shutil.copy(DEPLOY / "image" / "entrypoint", host.folder)
        kernels = {"NUMBA_CACHE_DIR": str(host.folder / "kernels")}
        env = os.environ | manifests.image_environment() | CHECKOUT | kernels
        output(sys.executable, DEPLOY / "image" / "compile_kernels.py", env=env)
        eventually(lambda: STARTED in log.read_text())
        yield host


def kafka(host, variables):
    try:
        java = [find_java(), *JVM_OPTIONS, "-cp", f"{find_jars(print)}/*"]
    except NoBrokerError as error:
        unavailable(str(error))
    folder, authority = host.folder, trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert(LOOPBACK)
    (folder / "password").write_text(PASSWORD + "\n")
    (folder / "log4j2.properties").write_text(LOGGING)
    for name in ("default", "mounted", "final"):
        (folder / name).mkdir()
    for name in ("server.properties", "log4j2.yaml", "tools-log4j2.yaml"):
        (folder / "default" / name).touch()
    (folder / "broker.pem").write_bytes(
        pkcs8(certificate.private_key_pem.bytes()) + certificate.cert_chain_pems[0].bytes()
    )

    env = host.environment(variables) | {
        "CLUSTER_ID": "Ymx1ZXdhdGNoLXRlc3RzIQ",
        "KAFKA_SSL_KEYSTORE_TYPE": "PEM",
        "KAFKA_SSL_KEYSTORE_LOCATION": "broker.pem",
        "KAFKA_SASL_ENABLED_MECHANISMS": "PLAIN",
        "KAFKA_LISTENER_NAME_SECURED_PLAIN_SASL_JAAS_CONFIG": (
            "org.apache.kafka.common.security.plain.PlainLoginModule "
            f'required user_{USER}="{PASSWORD}";'
        ),
    }
    env["KAFKA_LISTENERS"] += f",SECURED://{host.secured}"
    env["KAFKA_ADVERTISED_LISTENERS"] += f",SECURED://{host.secured}"
    env["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"] += ",SECURED:SASL_SSL"
    folders = [f"--{name}-configs-dir={name}" for name in ("default", "mounted", "final")]
    output(*java, "kafka.docker.KafkaDockerWrapper", "setup", *folders, env=env, cwd=folder)
    return host.process("kafka", [*java, "kafka.Kafka", "final/server.properties"], {})


def pkcs8(key):
    """The one form of private key that Kafka reads."""
    return serialization.load_pem_private_key(key, None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def healthy(host, service):
    kind, *command = map(host.local, service["healthcheck"]["test"])
    assert kind == "CMD"
    result = subprocess.run(command, env={"PATH": PATH}, capture_output=True, check=False)
    return result.returncode == 0


def decides(host, prefix):
    """With and without a vessel and a time, since each takes kernels of its own."""
    deployment = host.deployment(prefix)
    send(deployment, [{"p_value": 1e-9}])
    read_json(deployment, "decisions", 1)
    send(deployment, [{"p_value": 1e-9, "vessel_id": "Ada", "time": "2024-05-01T12:00:00Z"}])
    rejected = [decision["rejected"] for decision in read_json(deployment, "decisions", 2)]
    flagged = [alert["vessel_id"] for alert in read_json(deployment, "alerts", 1)]
    return (rejected, flagged) == ([True, True], ["Ada"])


def test_the_compose_exercise(host, exercise):
    worker, feed = exercise["worker"], exercise["feed"]
    assert not healthy(host, worker)
    with host.container("worker", worker["command"], worker["environment"]):
        eventually(lambda: host.answers("/readyz"))
        assert healthy(host, worker)
        with host.container("feed", feed["command"], feed["environment"]):
            deployment = host.deployment("exercise")
            assert read_json(deployment, "discoveries", 1)
            assert read_json(deployment, "alerts", 1)
            assert read_json(deployment, "delivered", 1), "Red passes the feed on"


def test_compose_on_a_secured_kafka(host):
    worker = compose_services(
        "compose.secured.yaml",
        GRAFANA_PASSWORD=PASSWORD,
        BLUEWATCH_SASL_USERNAME=USER,
        BLUEWATCH_BROKER="replaced:9093",
        BLUEWATCH_PREFIX="secured",
        BLUEWATCH_PROCEDURE="saffron",
        BLUEWATCH_P_FLOOR="0.00001",
        BLUEWATCH_ALLOWANCE="2",
    )["worker"]
    with host.container("secured", worker["command"], host.log_in(worker["environment"])):
        eventually(lambda: host.answers("/readyz"))
        assert decides(host, "secured")
        assert 'bluewatch_allowance{deployment="secured"} 2.0' in host.answers("/metrics")


def test_the_kubernetes_pod(host):
    container, variables = manifests.kubernetes_container()
    (port,) = container["ports"]
    assert str(port["containerPort"]) == manifests.image_environment()["BLUEWATCH_METRICS_PORT"]
    with host.container("pod", container["args"], host.log_in(variables)):
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            request = container[probe]["httpGet"]
            assert request["port"] == port["name"]
            eventually(partial(host.answers, request["path"]))
        assert decides(host, variables["BLUEWATCH_PREFIX"])


def test_the_systemd_service(host):
    program, *arguments = shlex.split(re.search(r"ExecStart=(.*)", manifests.UNIT.read_text())[1])
    env = host.environment(host.log_in(manifests.systemd_environment())) | {
        "BLUEWATCH_PREFIX": "systemd",
        "BLUEWATCH_SASL_PASSWORD": PASSWORD,
        "BLUEWATCH_METRICS_PORT": str(host.ports["9464"]),
    }
    with host.process("systemd", [Path(program).name, *arguments], env):
        eventually(lambda: host.answers("/readyz"))
        assert decides(host, "systemd")
