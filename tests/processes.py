"""Real commands, servers and Redis on loopback, for tests and benchmarks."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
import redis

COMMAND = [sys.executable, "-m", "socialjgcf"]


def environment(**extra):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("SOCIALJGCF_")}
    return inherited | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"} | extra


def run(*arguments, status=0, env=None, **options):
    """Run `socialjgcf`, and check its exit status."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=environment(**(env or {})),
        **options,
    )
    assert done.returncode in (status if isinstance(status, tuple) else [status]), done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return result


class Process:
    """A process group with its output in a file. Leaving a `with` block kills it."""

    def __init__(self, command, env=None, **options):
        self._launch = [*map(str, command)], options | {"env": environment(**(env or {}))}
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "log")
        self._launch[1]["env"].setdefault("TMPDIR", self._scratch.name)
        self.start()

    def start(self):
        command, options = self._launch
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, **options
            )
        try:
            wait_until(self._is_up, 120)
        except BaseException:
            self.kill()
            raise

    def _is_up(self):
        if self.is_ready():
            return True
        assert self.process.poll() is None, self.log
        return False

    def is_ready(self):
        return True

    @property
    def log(self):
        return self._log.read_text()

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._scratch.cleanup()


class HttpProcess(Process):
    def __init__(self, command, port, ready="/readyz", **options):
        self.url, self._ready = f"http://127.0.0.1:{port}", ready
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=30)
        super().__init__(command, **options)

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get(self._ready).status_code == 200

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()


class Server(HttpProcess):
    def __init__(self, models, *arguments, **options):
        port = free_port()
        command = [*COMMAND, "serve", "--models", models, "--port", port, *arguments]
        super().__init__(command, port, **options)


class PostgresServer(Process):
    def __init__(self, programs, password):
        self._folder, self.port = tempfile.TemporaryDirectory(), free_port()
        self.url = f"postgresql://app:{password}@127.0.0.1:{self.port}/postgres"
        folder, user = Path(self._folder.name), "postgres" if os.geteuid() == 0 else None
        (folder / "password").write_text(password)
        if user:  # PostgreSQL refuses to run as root
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder}
        setup = [
            "-D",
            "data",
            "-U",
            "app",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "-N",
        ]
        subprocess.run([programs / "initdb", *setup], check=True, capture_output=True, **options)
        command = [
            programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            self.port,
            "-k",
            "",
        ]
        super().__init__(command, **options)

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    def is_ready(self):
        with suppress(psycopg.OperationalError), self.connect():
            return True

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)  # its children are not in its process group
        self.process.wait()
        super().__exit__()
        self._folder.cleanup()


class RedisServer(Process):
    def __init__(self, folder, *settings, password=None):
        self.port = free_port()
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--dir", folder]
        command += ["--appendonly", "yes", "--appendfsync", "always", "--save", "", *settings]
        super().__init__(command + (["--requirepass", password] if password else []))

    def call(self, *command):
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*command)

    def is_ready(self):
        with suppress(redis.RedisError):
            return self.call("PING")


class S3Server(Process):
    """SeaweedFS with one bucket, `models`. The key `reader` may only read it.

    This process is its S3 gateway, which restarts far sooner than the store behind it.
    """

    SECRET = "a-secret-for-the-bucket"

    def __init__(self, folder):
        self._ports = set()
        while len(self._ports) < 8:
            self._ports.add(free_port())
        self.port, *others = self._ports
        self.url = f"http://127.0.0.1:{self.port}"
        self._store = _SeaweedStore(folder, others[:6])
        actions = {"writer": ["Read", "List", "Write"], "reader": ["Read", "List"]}
        identities = [
            {"name": n, "actions": a, "credentials": [{"accessKey": n, "secretKey": self.SECRET}]}
            for n, a in actions.items()
        ]
        (folder / "keys.json").write_text(json.dumps({"identities": identities}))
        command = ["weed", "s3", "-config=keys.json", f"-filer={self._store.filer}"]
        command += ["-ip.bind=127.0.0.1", f"-port={self.port}", f"-port.grpc={others[6]}"]
        try:
            super().__init__([*command, "-port.iceberg=0", "-localSocket=s3.sock"], cwd=folder)
        except BaseException:
            self._store.__exit__()
            raise

    @property
    def variables(self):
        """With these, a client calls no address but this one, not even to look for a key."""
        return {
            "AWS_ACCESS_KEY_ID": "writer",
            "AWS_SECRET_ACCESS_KEY": self.SECRET,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_METADATA_ENDPOINT": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }

    def is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(self.url, trust_env=False)

    def __exit__(self, *_):
        super().__exit__()
        self._store.__exit__()
        for port in self._ports:  # it has no option to put these elsewhere
            for socket_file in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                socket_file.unlink()


class _SeaweedStore(Process):
    def __init__(self, folder, ports):
        names = [f"{p}.port{kind}" for p in ("filer", "master", "volume") for kind in ("", ".grpc")]
        self.filer, self._url = f"127.0.0.1:{ports[0]}.{ports[1]}", f"http://127.0.0.1:{ports[0]}"
        command = ["weed", "server", "-filer", "-dir=.", "-filer.localSocket=filer.sock"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-master.peers=none", "-volume.max=8", "-volume.minFreeSpace=0"]
        command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
        super().__init__(command, cwd=folder)

    def _write(self):
        url, files = f"{self._url}/buckets/models/ready", {"file": b"1"}
        return httpx.post(url, files=files, trust_env=False, timeout=30).is_success

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self._write() and self._write()  # a warm-up of 15 s can follow the first
