"""Options, errors, the demo and the broker command."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from pipeline.kafka.broker.settings import free_port
from pipeline.kafka.connection import Connection
from pipeline.topics.deployment import Deployment
from tests.kafka_support import Worker, own_broker, read
from tests.streaming.helpers import publish
from tests.support import COMMAND, bluewatch, eventually

RECORDING = "p\n0.001\n0.5\n"


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from bluewatch.cli.main import main; main(['--help'], standalone_mode=False); "
        "print(*{'numba', 'numpy', 'faust', 'pyarrow', 'aiokafka'} & set(sys.modules), end='.')"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "replay" in result.stdout
    assert result.stdout.endswith("\n.")


def test_the_command_line_beats_the_environment_which_beats_the_file(tmp_path):
    config = tmp_path / "bluewatch.toml"
    config.write_text(
        'procedure = "lord"\nalpha = 0.2\np-floor = 1e-9\nlog_level = "debug"\ntls = false\n'
        'shadow = ["addis"]\n[param]\nw0 = 0.001\n'
    )

    def summary(*arguments, **env):
        env["BLUEWATCH_CONFIG"] = str(config)
        result = bluewatch("replay", "-", "--json", *arguments, input=RECORDING, env=env)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    from_file = summary()
    assert (from_file["procedure"], list(from_file["shadows"])) == ("lord", ["addis"])
    assert "0.2" in from_file["guarantee"]
    assert "0.1" in summary(BLUEWATCH_ALPHA="0.1")["guarantee"]
    assert "0.01" in summary("--alpha", 0.01, BLUEWATCH_ALPHA="0.1")["guarantee"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.csv"], "missing.csv"),
        (["-", "--alpha", "nan"], "not a finite number"),
        (["-", "--procedure", "lard"], "lord"),
        (["-", "--param", "w0"], "NAME=VALUE"),
        (["-", "--param", "w0=7"], "w0"),
        (["-", "--shadow", "lord,speed=1"], "speed"),
        (["-", "--config", "typo.toml"], "unknown setting 'alhpa'"),
        (["-", "--broker", "kafka://me:hunter2@host"], "HOST:PORT"),
        (["-", "--broker", "127.0.0.1:1", "--prefix", "a/b"], "--prefix"),
        (["-", "--out", "a", "--report", "./a"], "the same file"),
        (["\x1b[2Jx.csv"], "\\x1b[2Jx.csv"),
    ],
)
def test_errors_name_their_cause_without_a_traceback(tmp_path, arguments, words):
    (tmp_path / "typo.toml").write_text("alhpa = 0.1")
    result = bluewatch("replay", *arguments, input=RECORDING, cwd=tmp_path)
    assert result.returncode in (1, 2)
    assert words in result.stderr
    assert "Traceback" not in result.stderr
    assert "hunter2" not in result.stderr


def test_the_demo_runs_in_process_with_neither_docker_nor_java(tmp_path):
    bare = {"PATH": "", "JAVA_HOME": "", "DOCKER_HOST": f"unix://{tmp_path}/none"}
    result = bluewatch("demo", "--records", 20_000, "--json", env=bare)
    summary = json.loads(result.stdout)
    assert "in-process, without Kafka" in result.stderr
    assert summary["tests"] + summary["stolen"] == 20_000
    assert summary["unattacked"]["power"] > summary["power"] > summary["shadows"]["lord"]["power"]


@pytest.mark.kafka
def test_the_demo_shows_a_live_view_and_cleans_up_on_ctrl_c(tmp_path):
    own_broker(0, tmp_path)  # only to learn that there is Java
    terminal, theirs = pty.openpty()
    env = os.environ | {"TMPDIR": str(tmp_path), "TERM": "xterm", "COLUMNS": "120"}
    command = [*COMMAND, "demo", "--json", "--metrics-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=env) as demo:
        os.close(theirs)
        screen = b""
        try:
            while b"suspect" not in screen:
                screen += os.read(terminal, 65536)
        finally:
            demo.send_signal(signal.SIGINT)
            with suppress(OSError):
                while os.read(terminal, 65536):
                    pass
            os.close(terminal)
        assert json.loads(demo.stdout.read())["tests"] > 0
    assert demo.returncode == 0
    assert b"lord (shadow)" in screen
    port = int(screen.split(b"on Kafka at 127.0.0.1:")[1].split(b",")[0])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    assert not list(tmp_path.glob("bluewatch-kafka-*"))


@pytest.mark.kafka
def test_the_broker_keeps_its_data_and_a_worker_outlives_it(tmp_path):
    port = free_port()
    again = own_broker(port, tmp_path / "data")
    deployment = Deployment(Connection(again.address))
    options = ["--port", str(port), "--data-dir", str(tmp_path / "data")]
    with subprocess.Popen(
        [*COMMAND, "broker", *options], stderr=subprocess.PIPE, text=True
    ) as broker:
        try:
            assert any("Kafka is ready" in line for line in broker.stderr)
            assert "Another broker is using" in bluewatch("broker", *options).stderr
            assert "Cannot listen" in bluewatch("broker", *options[:3], tmp_path / "other").stderr
            publish(deployment, 0, 10)
            with Worker(deployment) as worker:
                broker.terminate()
                assert broker.wait() == 0
                eventually(lambda: worker.status("/readyz") == 503)
                eventually(lambda: worker.events("broker unreachable; still trying"))
                assert worker.status("/healthz") == 200
                with again:
                    publish(deployment, 10, 20)
                    assert len(read(deployment, "decisions", 20)) == 20
                    worker.wait_ready()
        finally:
            broker.terminate()
