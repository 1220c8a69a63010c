"""The options that name a deployment and secure the connection to it.

A secret is never an option's value, which other users of the machine could read.
"""

import os
import re
from pathlib import Path
from typing import Any

import click

from bluewatch.cli.options import Decorator, bundle, setting
from pipeline.kafka.connection import MECHANISMS, Connection
from pipeline.topics.deployment import Deployment

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?")
_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")


def _brokers(text: str) -> str:
    addresses = [address.strip() for address in text.split(",")]
    for address in addresses:
        match = _ADDRESS.fullmatch(address)
        if match is None or not 0 < int(match[1] or 9092) < 65536:
            # Not echoed: a URL could hold a password.
            raise click.BadParameter(
                "give HOST:PORT, or several with commas.", param_hint="--broker"
            )
    return ",".join(addresses)


def _secret(variable: str, file: Path | None) -> str | None:
    if file is None:
        return os.environ.get(variable)
    try:
        return file.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise click.UsageError(f"{file} is not UTF-8 text.") from None


def _deployment(
    broker: str | None,
    prefix: str,
    tls: bool | None,
    sasl_password_file: Path | None,
    tls_key_password_file: Path | None,
    **security: Any,
) -> Deployment | None:
    if broker is None:
        return None
    if not _PREFIX.fullmatch(prefix):
        raise click.BadParameter(
            "use up to 200 letters, digits, '.', '_' and '-'.", param_hint="--prefix"
        )
    certificates = bool(security["tls_ca"] or security["tls_cert"])
    connection = Connection(
        _brokers(broker),
        tls=certificates if tls is None else tls,
        tls_key_password=_secret("BLUEWATCH_TLS_KEY_PASSWORD", tls_key_password_file),
        sasl_password=_secret("BLUEWATCH_SASL_PASSWORD", sasl_password_file),
        **security,
    )
    if connection.tls_key and not connection.tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert.")
    if connection.sasl_username and not connection.sasl_mechanism:
        raise click.UsageError("--sasl-username needs --sasl-mechanism.")
    if connection.sasl_mechanism and not (connection.sasl_username and connection.sasl_password):
        raise click.UsageError(
            "--sasl-mechanism needs --sasl-username, and a password in "
            "BLUEWATCH_SASL_PASSWORD or --sasl-password-file."
        )
    if connection.sasl_mechanism == "PLAIN" and tls is None and not certificates:
        raise click.UsageError(
            "SASL PLAIN without TLS shows the password to the network. "
            "Add --tls, or --no-tls to accept that."
        )
    return Deployment(connection, prefix)


def _options(broker: Decorator) -> Decorator:
    return bundle(
        "deployment",
        _deployment,
        broker=broker,
        prefix=setting(
            "--prefix",
            metavar="NAME",
            default=Deployment.prefix,
            help="The deployment: its topics are NAME.observations, NAME.decisions and so on.",
        ),
        tls=setting(
            "--tls/--no-tls", default=None, help="Use TLS. Implied by --tls-ca and --tls-cert."
        ),
        tls_ca=setting(
            "--tls-ca", type=_FILE, help="Authorities to trust (PEM), not the system's."
        ),
        tls_cert=setting("--tls-cert", type=_FILE, help="Client certificate (PEM)."),
        tls_key=setting("--tls-key", type=_FILE, help="The client certificate's key (PEM)."),
        tls_key_password_file=setting(
            "--tls-key-password-file",
            type=_FILE,
            help="File with the key's password; or set BLUEWATCH_TLS_KEY_PASSWORD.",
        ),
        sasl_mechanism=setting(
            "--sasl-mechanism", type=click.Choice(MECHANISMS, case_sensitive=False), help="Log in."
        ),
        sasl_username=setting("--sasl-username", metavar="NAME", help="Who logs in."),
        sasl_password_file=setting(
            "--sasl-password-file",
            type=_FILE,
            help="File with the password; or set BLUEWATCH_SASL_PASSWORD.",
        ),
    )


_HELP = "Kafka's address; several with commas."
deployment = _options(
    setting("--broker", metavar="HOST:PORT", default="127.0.0.1:9092", help=_HELP)
)
optional_deployment = _options(setting("--broker", metavar="HOST:PORT", help=_HELP))
metrics_port = setting(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    show_default="9464, or a free port if that is taken",
    help="Port of /metrics, /healthz and /readyz.",
)
