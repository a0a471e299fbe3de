import subprocess
import sys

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


def test_a_generated_client_has_readable_names_and_our_errors(reader, tmp_path):
    (tmp_path / "openapi.json").write_bytes(reader.get("/openapi.json").content)
    command = ["openapi-python-client", "generate", "--path=openapi.json", "--meta=none"]
    options = {"cwd": tmp_path, "env": environment(), "capture_output": True, "text": True}
    done = subprocess.run([*command, "--fail-on-warning"], **options)
    assert done.returncode == 0, done.stdout + done.stderr
    program = f"""
from socialjgcf_client import Client
from socialjgcf_client.api.recommendations import recommend
client = Client("{reader.base_url}")
print(len(recommend.sync("jazz-1", client=client, k=3).items))
print(recommend.sync("nobody", client=client).detail)
"""
    done = subprocess.run([sys.executable, "-c", program], **options)
    assert done.stdout.startswith("3\nThere is no user 'nobody'"), done.stderr
