"""A real Prometheus, with the rules that pmud ships."""

import http.client
import json
import re
import subprocess
import time
from contextlib import closing
from urllib.parse import urlencode

from support.harness import SOURCE, TIMEOUT_S, tool, wait_for

RULES = SOURCE / "prometheus"
RULE_FILES = [RULES / "pmud-recording.yml", RULES / "pmud-alerts.yml"]


class Prometheus:
    def __init__(self, directory, targets, *more_jobs):
        jobs = [{"job_name": "pmud", "static_configs": [{"targets": targets}]}, *more_jobs]
        timing = {"scrape_interval": "1s", "evaluation_interval": "200ms"}
        config = {"global": timing, "scrape_configs": jobs, "rule_files": [*map(str, RULE_FILES)]}
        (directory / "prometheus.yml").write_text(json.dumps(config))
        self.log = directory / "prometheus.log"
        command = [tool("prometheus"), "--config.file=prometheus.yml"]
        command += ["--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(command, cwd=directory, stderr=log)

    def address(self):
        assert self.process.poll() is None, self.log.read_text()
        text = self.log.read_text()
        found = re.search(r'"Listening on" address=(\S+)', text)
        return "ready to receive web requests" in text and found and found[1]

    def ask(self, path):
        with closing(http.client.HTTPConnection(wait_for(self.address), timeout=TIMEOUT_S)) as api:
            api.request("GET", f"/api/v1/{path}")
            answer = json.load(api.getresponse())
        assert answer["status"] == "success", answer
        return answer["data"]

    def query(self, expression):
        """The values by instance."""
        return {labels.get("instance"): value for labels, value in self.rows(expression)}

    def rows(self, expression, **more):
        """The labels and the value of each series."""
        result = self.ask(f"query?{urlencode({'query': expression, **more})}")["result"]
        return [(row["metric"], float(row["value"][1])) for row in result]

    def next_scrapes(self, instances):
        """Waits for a scrape of each that begins after now and succeeds. Returns their times."""
        now = time.time()
        while len(found := self.query(f"timestamp(pmud_build_info) > {now}")) < len(instances):
            assert time.time() < now + TIMEOUT_S, self.log.read_text()
            time.sleep(0.1)
        return found

    def close(self):
        self.process.kill()
        self.process.wait()
