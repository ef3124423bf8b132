"""The resolved docker-compose.yml. RMIR_TEST_COMPOSE is the path of the Compose executable."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run_compose_config(**passwords):
    if not (executable := os.environ.get("RMIR_TEST_COMPOSE")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs RMIR_TEST_COMPOSE")
    command = [executable, "--env-file", ".env.example", "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=passwords, capture_output=True, text=True)


def test_services_have_same_version_health_checks_and_loopback_ports():
    services = json.loads(
        run_compose_config(ELASTIC_PASSWORD="first", KIBANA_PASSWORD="second").stdout
    )
    services = services["services"]
    (version,) = {service["image"].rpartition(":")[2] for service in services.values()}
    assert version.startswith("9.") and version.count(".") == 2
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {(port["host_ip"], port["published"]) for port in ports} == {
        ("127.0.0.1", "9200"),
        ("127.0.0.1", "5601"),
    }
    assert services["elasticsearch"]["healthcheck"]["test"]
    assert services["kibana"]["healthcheck"]["test"]
    assert services["elasticsearch"]["volumes"][0]["type"] == "volume"
    assert services["kibana"]["environment"]["ELASTICSEARCH_PASSWORD"] == "second"


def test_config_fails_without_passwords():
    result = run_compose_config()
    assert result.returncode != 0
    assert "copy .env.example to .env" in result.stderr
