"""How the service was asked to run."""

from ipaddress import ip_address
from pathlib import Path

from pydantic import BaseModel

CONFIG_VARIABLE = "_SOCIALJGCF_WORKER_CONFIG"  # how the parent process tells its workers


class Config(BaseModel):
    models: Path
    state: str | None
    host: str
    port: int
    workers: int
    api_key: str | None
    allow_keyless: bool
    allowed_hosts: tuple[str, ...]
    wait_for_model: bool
    access_log: bool

    @property
    def on_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"
