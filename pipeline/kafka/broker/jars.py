"""Java, and Kafka's jars: resolved once by Maven, then cached."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from producers.base.errors import BluewatchError

POM = Path(__file__).with_name("pom.xml")
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
OLDEST_JAVA = 17


class NoBrokerError(BluewatchError):
    """This machine lacks what it takes to run Kafka."""


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    if java is None:
        place = f"JAVA_HOME ({home})" if home else "PATH"
        raise NoBrokerError(f"Kafka needs Java {OLDEST_JAVA} or later, and {place} has no java.")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(\d+)', banner)
    if version is None or int(version[1]) < OLDEST_JAVA:
        raise NoBrokerError(f"Kafka needs Java {OLDEST_JAVA} or later. {java} says: {banner}")
    return java


def find_jars(say: Callable[[str], None]) -> Path:
    """The folder of jars. It appears whole or not at all, so a broken download is not kept."""
    cache = user_cache_path("bluewatch", ensure_exists=True)
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    with FileLock(cache / "kafka.lock"):
        if jars.is_dir():
            return jars
        maven = shutil.which("mvn")
        if maven is None:
            raise NoBrokerError("Fetching Kafka needs Maven, and PATH has no mvn.")
        say(f"Fetching Apache Kafka with Maven (43 MB, once) into {jars}")
        with tempfile.TemporaryDirectory(dir=cache) as work:
            shutil.copy(POM, work)
            command = [maven, "--batch-mode", "--quiet", COPY_DEPENDENCIES, "-DoutputDirectory=lib"]
            result = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
            if result.returncode:
                output = (result.stdout + result.stderr)[:1500]
                raise NoBrokerError(f"Maven could not fetch Kafka:\n{output}")
            Path(work, "lib").rename(jars)
    return jars
