import subprocess

from tests.processes import Server, environment

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance,negative_data_rejection"
)


def test_schemathesis_finds_no_5xx_and_no_departure(models, tmp_path):
    with Server(models, "--no-access-log") as server:
        command = ["schemathesis", "run", f"{server.url}/openapi.json", f"--checks={CHECKS}"]
        command += ["--seed=0", "--max-examples=25", "--phases=examples,coverage,fuzzing"]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=environment(), check=False
        )
    assert done.returncode == 0, "\n".join(line[:200] for line in done.stdout.splitlines())
