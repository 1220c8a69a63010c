"""TLS and SASL, against a real broker that has no open port for clients."""

import json
from types import SimpleNamespace

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from pipeline.kafka.broker.settings import free_port
from pipeline.kafka.connection import Connection
from pipeline.topics.deployment import Deployment
from tests.kafka_support import Worker, own_broker, run
from tests.support import bluewatch, eventually

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("security")]

PASSWORD = "correct-horse-battery"
SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    server = authority.issue_cert("127.0.0.1")
    (folder / "server.pem").write_bytes(pkcs8(server) + server.cert_chain_pems[0].bytes())
    client = authority.issue_cert("client")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    (folder / "locked.key").write_bytes(pkcs8(client, PASSWORD.encode()))
    (folder / "password").write_text(f"{PASSWORD}\n")
    (folder / "recording.csv").write_text("p\n1e-9\n0.5\n")
    sasl, mutual, internal = free_port(), free_port(), free_port()
    security = "org.apache.kafka.common.security"
    overrides = {
        "listeners": ",".join(
            f"{name}://127.0.0.1:{port}"
            for name, port in [("SASL_SSL", sasl), ("SSL", mutual), ("PLAINTEXT", internal)]
        ),
        "listener.security.protocol.map": (
            "SASL_SSL:SASL_SSL,SSL:SSL,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "../server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": "../ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *SCRAM]),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{security}.plain.PlainLoginModule required user_watch="{PASSWORD}";'
        ),
        **{
            f"listener.name.sasl_ssl.{mechanism.lower()}.sasl.jaas.config": (
                f"{security}.scram.ScramLoginModule required;"
            )
            for mechanism in SCRAM
        },
    }
    broker = own_broker(sasl, folder / "kafka", **overrides)
    broker.format_options += [f"--add-scram={m}=[name=watch,password={PASSWORD}]" for m in SCRAM]
    with broker:
        yield SimpleNamespace(folder=folder, sasl=f"127.0.0.1:{sasl}", mutual=f"127.0.0.1:{mutual}")


def pkcs8(certificate, password=None):
    """Its key in the one form that Kafka reads."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    lock = (
        serialization.BestAvailableEncryption(password)
        if password
        else serialization.NoEncryption()
    )
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)


def login(secured, mechanism="PLAIN", **changes):
    settings = {
        "TLS_CA": secured.folder / "ca.pem",
        "SASL_MECHANISM": mechanism,
        "SASL_USERNAME": "watch",
        "SASL_PASSWORD": PASSWORD,
    }
    return {
        f"BLUEWATCH_{name}": str(value) for name, value in (settings | changes).items() if value
    }


def test_every_command_works_over_tls_and_sasl_and_logs_no_secret(secured):
    deployment, folder = Deployment(Connection(secured.sasl), "secure"), secured.folder
    plain, scram256 = login(secured), login(secured, SCRAM[0])
    scram512 = login(secured, SCRAM[1], SASL_PASSWORD=None, SASL_PASSWORD_FILE=folder / "password")
    with Worker(deployment, "--attack", "single", "--log-level", "debug", env=scram512) as worker:
        assert run(deployment, "produce", folder / "recording.csv", env=plain).returncode == 0
        eventually(lambda: worker.metric("bluewatch_tests_total") == 2)
    assert PASSWORD not in worker.log
    shown = run(deployment, "state", "show", "--json", env=scram256)
    assert json.loads(shown.stdout)["checkpoints"][0]["tests"] == 2
    assert run(deployment, "export", "--out", "-", env=plain).stdout.count("\n") == 3
    assert run(deployment, "state", "reset", "--yes", env=plain).returncode == 0
    replayed = run(deployment, "replay", folder / "recording.csv", "--json", env=scram256)
    assert json.loads(replayed.stdout)["discoveries"] == 1


def test_a_client_certificate_with_an_encrypted_key(secured):
    deployment, folder = Deployment(Connection(secured.mutual), "mutual"), secured.folder
    command = ["produce", "--records", 1, "--tls-ca", folder / "ca.pem"]
    assert "Cannot reach Kafka" in run(deployment, *command).stderr
    command += ["--tls-cert", folder / "client.pem", "--tls-key", folder / "locked.key"]
    assert "is the key's password set?" in run(deployment, *command).stderr
    assert run(deployment, *command, env={"BLUEWATCH_TLS_KEY_PASSWORD": PASSWORD}).returncode == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"SASL_PASSWORD": "wrong-secret"}, "refused the PLAIN login of 'watch'"),
        ({"SASL_PASSWORD": "wrong-secret", "SASL_MECHANISM": SCRAM[1]}, "refused the SCRAM"),
        ({"TLS_CA": "other-ca.pem"}, "TLS failed"),
        ({"TLS_CA": None, "SASL_MECHANISM": SCRAM[0]}, "TLS and SASL options"),
        ({"SASL_MECHANISM": None, "SASL_USERNAME": None}, "TLS and SASL options"),
    ],
)
def test_a_failed_login_names_its_cause(secured, changes, words):
    deployment = Deployment(Connection(secured.sasl))
    result = run(deployment, "state", "show", env=login(secured, **changes), cwd=secured.folder)
    assert result.returncode == 1
    assert words in result.stderr
    assert not any(secret in result.stderr for secret in (PASSWORD, "wrong-secret", "Traceback"))


def test_a_password_is_not_sent_in_the_clear_by_default():
    options = ["--sasl-mechanism", "plain", "--sasl-username", "watch", "--broker", "127.0.0.1:1"]
    result = bluewatch("state", "show", *options, env={"BLUEWATCH_SASL_PASSWORD": PASSWORD})
    assert (result.returncode, "--no-tls" in result.stderr) == (2, True)
    assert PASSWORD not in repr(Connection("host", sasl_password=PASSWORD))
