"""The deployment files, checked as far as is possible without a container engine."""

import json
import re
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from tests.helpers import ROOT, listed, ok
from tests.processes import HttpProcess, Process, environment, free_port, wait_until


def output(*command, **variables):
    env = environment(**variables)
    return subprocess.run(
        command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


@pytest.fixture
def services(needs):
    def resolved(*arguments, **variables):
        command = [needs("docker-compose"), "-f", "docker-compose.yml", *arguments]
        return json.loads(output(*command, "config", "--format", "json", **variables))["services"]

    return resolved


def test_compose_publishes_only_the_api_and_only_on_loopback(services):
    found = services()
    published = {
        name: [p["host_ip"] for p in s["ports"]] for name, s in found.items() if "ports" in s
    }
    assert published == {"api": ["127.0.0.1"]}
    assert all("healthcheck" in service for service in found.values())
    own = services(DATA="./mine")["trainer"]["volumes"][1]
    assert (own["type"], own["source"], own["read_only"]) == ("bind", str(ROOT / "mine"), True)
    with_gpu = services("-f", "deploy/compose.gpu.yml", "--profile", "monitoring")
    assert with_gpu["api"]["build"]["target"] == "serve-gpu" and "prometheus" in with_gpu


def test_the_compose_commands_run_and_keep_data_over_a_restart(needs, services, tmp_path):
    """Paths become folders here, and addresses become free ports on loopback."""
    needs("redis-server")
    found, redis_port, port = services(), free_port(), free_port()
    here = {"redis:6379": f"127.0.0.1:{redis_port}", "0.0.0.0": "127.0.0.1", ":8000": f":{port}"}
    here |= {"/data": f"{tmp_path}/data", "/models": f"{tmp_path}/models", "$$": "$"}
    here["redis-cli"] = f"redis-cli -p {redis_port}"
    text = json.dumps(found)
    for inside, outside in here.items():
        text = text.replace(inside, outside)
    redis, trainer, api = (json.loads(text)[name] for name in ("redis", "trainer", "api"))
    (tmp_path / "data").mkdir()

    def is_healthy(service):
        kind, *test = service["healthcheck"]["test"]
        shell = kind == "CMD-SHELL"
        return not subprocess.run(
            test, shell=shell, env=environment(), capture_output=True
        ).returncode

    def up(stack):
        stack.enter_context(
            Process([*redis["command"], "--port", redis_port, "--bind", "127.0.0.1"])
        )
        wait_until(lambda: is_healthy(redis))
        stack.enter_context(
            Process(trainer["entrypoint"] + trainer["command"], trainer["environment"])
        )
        command = ["socialjgcf", *api["command"], "--port", port]
        http = stack.enter_context(HttpProcess(command, port, env=api["environment"])).http
        assert is_healthy(trainer)
        wait_until(lambda: is_healthy(api))
        return http

    with ExitStack() as stack:
        http = up(stack)
        ok(http.post("/users", json={"id": "new", "friends": ["jazz-1"]}), 201)
    with ExitStack() as stack:
        assert len(listed(up(stack), "new")) == 20


def test_the_kubernetes_manifests_are_valid(needs, tmp_path):
    folder = ROOT / "deploy/kubernetes"
    for base, objects in ((folder, 10), (folder / "torchrun", 2)):
        (tmp_path / "all.yaml").write_text(output(needs("kustomize"), "build", base))
        report = output("kubernetes-validate", "--strict", tmp_path / "all.yaml")
        assert report.count("passed") == objects, report


def test_kubernetes_pods_share_a_bucket_and_no_volume(needs):
    folder = ROOT / "deploy/kubernetes"
    texts = [output(needs("kustomize"), "build", base) for base in (folder, folder / "torchrun")]
    assert not any("ReadWriteMany" in text or "persistentVolumeClaim" in text for text in texts)
    found = {item["kind"]: item for text in texts for item in yaml.safe_load_all(text)}
    assert found["ConfigMap"]["data"]["SOCIALJGCF_MODELS"].startswith("s3://")
    for owner in (found["Deployment"], found["Job"], found["CronJob"]["spec"]["jobTemplate"]):
        pod = owner["spec"]["template"]["spec"]
        assert pod["serviceAccountName"] == found["ServiceAccount"]["metadata"]["name"]
        assert pod["containers"][0]["envFrom"] == [
            {"configMapRef": {"name": found["ConfigMap"]["metadata"]["name"]}},
            {"secretRef": {"name": "socialjgcf-bucket", "optional": True}},
        ]


def test_the_alert_rules_are_valid_and_name_real_metrics(needs, reader):
    rules = ROOT / "deploy/prometheus/alerts.yml"
    output(needs("promtool"), "check", "rules", rules)
    output(needs("promtool"), "check", "config", "--syntax-only", rules.with_name("prometheus.yml"))
    exposed = reader.get("/metrics").text
    assert all(name in exposed for name in re.findall(r"socialjgcf_\w+", rules.read_text()))
