"""Schemathesis calls every route, as the OpenAPI document describes it and as it does not."""

import os
import re
import subprocess
import sys

import pytest
from serving import ok, serve_command

import graphknow

pytestmark = pytest.mark.slow

EXAMPLES = os.environ.get("GRAPHKNOW_FUZZ_EXAMPLES", "3")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error(tmp_path):
    with graphknow.open(tmp_path / "kg") as kg:
        kg.add({"fact_id": "iri://fact/1", "semantic_type": "0", "subject": "0", "payload": {"0": 1}})
    # Without it, the event stream would never end.
    (tmp_path / "schemathesis.toml").write_text(
        '[[operations]]\ninclude-path = "/api/subscribe"\nparameters = { timeout = 0 }\n'
    )
    (hooks := tmp_path / "hooks.py").write_text(
        'import schemathesis\nschemathesis.serializer.alias("text/csv", "application/octet-stream")\n'
    )
    with serve_command(tmp_path / "kg", "--timeout", 1) as (process, client):
        paths = ok(client.get("/openapi.json"))["paths"]
        done = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json"),
                *("--header", f"Authorization: {client.headers['authorization']}", "--checks", CHECKS),
                *("--phases", "fuzzing", "--max-examples", EXAMPLES, "--seed", "1", "--no-color"),
                *("--suppress-health-check", "all", "--generation-database", "none"),
            ],
            cwd=tmp_path,
            env=os.environ | {"SCHEMATHESIS_HOOKS": hooks.stem},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert int(re.search(r"Tested: (\d+)", done.stdout)[1]) == sum(map(len, paths.values()))
        process.terminate()
        assert "ERROR" not in process.communicate()[1]
