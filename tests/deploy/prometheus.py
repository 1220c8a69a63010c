"""A real Prometheus on the committed configuration, sped up and told where the workers are."""

import json
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import yaml

from pipeline.kafka.broker.native import die_with_parent
from pipeline.kafka.broker.settings import LOOPBACK, free_port
from tests.deploy.support import DEPLOY, load, program
from tests.support import eventually


class Prometheus:
    def __init__(self, folder, worker_ports):
        config = load(DEPLOY / "prometheus" / "prometheus.yml")
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "250ms"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [f"{LOOPBACK}:{port}" for port in worker_ports]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self._address = f"{LOOPBACK}:{free_port()}"
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
        self._process = subprocess.Popen(
            [program("prometheus"), *options, f"--web.listen-address={self._address}"],
            cwd=folder,
            preexec_fn=die_with_parent(),
        )

    def __enter__(self):
        eventually(self._ready)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _ready(self):
        assert self._process.poll() is None
        try:
            return self.get("rules")
        except urllib.error.URLError:
            return None

    def get(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url, timeout=30) as response:
            return json.load(response)["data"]

    def series(self, query):
        """The labels and value of each result that is a number."""
        results = self.get("query", query=query)["result"]
        return [(r["metric"], float(r["value"][1])) for r in results if r["value"][1] != "NaN"]

    def value(self, query):
        """The one result, or None if there is none."""
        values = [value for _, value in self.series(query)]
        assert len(values) <= 1, query
        return values[0] if values else None

    def alerts(self):
        """Those whose condition holds, for however short a time."""
        return {alert["labels"]["alertname"] for alert in self.get("alerts")["alerts"]}
