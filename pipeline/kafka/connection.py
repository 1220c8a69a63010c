"""Where the cluster is and how to log in. Every client is made from a `Connection`."""

import asyncio
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from producers.base.errors import BluewatchError

CONNECT_SECONDS = 4
REQUEST_SECONDS = 30
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


class UnreachableError(BluewatchError):
    """The cluster does not answer, or does not let us in."""


@dataclass(frozen=True)
class Connection:
    broker: str
    """HOST:PORT, or several with commas."""
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_key_password: str | None = field(default=None, repr=False)
    sasl_mechanism: str | None = None
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)

    def client_options(self) -> dict[str, Any]:
        """Arguments that aiokafka's producer, consumer and admin client all take."""
        return {
            "bootstrap_servers": self.broker,
            "client_id": "bluewatch",
            "request_timeout_ms": REQUEST_SECONDS * 1000,
            "retry_backoff_ms": 25,
            **self._security,
        }

    async def check(self) -> None:
        """Log in to one broker, or say why not: aiokafka's own start hides the cause."""
        from aiokafka.conn import collect_hosts

        attempts = [
            asyncio.create_task(self._try(*host[:2])) for host in collect_hosts(self.broker)
        ]
        causes = []
        for attempt in asyncio.as_completed(attempts):
            cause = await attempt
            if cause is None:
                for other in attempts:
                    other.cancel()
                return
            causes.append(cause)
        raise UnreachableError("Cannot reach Kafka at " + "; nor at ".join(causes))

    async def _try(self, host: str, port: int) -> str | None:
        from aiokafka import errors
        from aiokafka.conn import create_conn
        from aiokafka.protocol.metadata import MetadataRequest

        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                socket = await create_conn(host, port, **self._security)
                try:
                    await socket.send(MetadataRequest([]))
                finally:
                    socket.close()
        except TimeoutError:
            cause = f"no answer in {CONNECT_SECONDS} s. Check --broker, and the --tls option."
        except ssl.SSLError as error:
            cause = f"TLS failed ({error}). Check --tls-ca, and that this port speaks TLS."
        except (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError):
            cause = (
                f"it refused the {self.sasl_mechanism} login of {self.sasl_username!r}. "
                "Check the mechanism, the user name and the password."
            )
        except (errors.KafkaError, ConnectionResetError):
            cause = "it closed the connection. Check that the TLS and SASL options suit this port."
        except OSError as error:
            cause = f"{error.strerror or error}. Check --broker, or run `bluewatch broker`."
        else:
            return None
        return f"{host}:{port}: {cause}"

    @cached_property
    def _security(self) -> dict[str, Any]:
        protocol = "SSL" if self.tls else "PLAINTEXT"
        return {
            "security_protocol": f"SASL_{protocol}" if self.sasl_mechanism else protocol,
            "ssl_context": self._tls_context() if self.tls else None,
            "sasl_mechanism": self.sasl_mechanism or "PLAIN",
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self.sasl_password,
        }

    def _tls_context(self) -> ssl.SSLContext:
        reading = f"--tls-ca {self.tls_ca}"
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert is not None:
                reading = f"--tls-cert {self.tls_cert} and its key (is the key's password set?)"
                context.load_cert_chain(self.tls_cert, self.tls_key, self.tls_key_password or "")
        except ssl.SSLError as error:
            raise BluewatchError(f"Cannot read {reading} as PEM: {error}") from error
        return context
