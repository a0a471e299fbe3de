"""`socialjgcf models`."""

import json
from typing import TYPE_CHECKING, Any

import click

from common.errors import ModelError
from socialjgcf import options

if TYPE_CHECKING:
    from model_store.versions import ModelFolder


def _folder(models: str) -> "ModelFolder":
    from model_store.versions import ModelFolder

    folder = ModelFolder(models)
    if not folder.files.exists():
        raise ModelError(f"there is no models folder at {models}")
    return folder


@click.group("models")
def models_group() -> None:
    """List, activate, roll back and prune model versions. A running service follows."""


@models_group.command("list")
@options.models
@options.as_json
def list_versions(models: str, as_json: bool) -> None:
    """Show every version, oldest first. A star marks the active one."""
    folder, rows = _folder(models), []
    active = folder.active()
    for version in folder.versions():
        row: dict[str, Any] = {"version": version, "active": version == active}
        try:
            manifest = folder.manifest(version)
            row |= {"ndcg@20": manifest.validation.ndcg, **manifest.counts}
            score = (
                "none" if manifest.validation.ndcg is None else f"{manifest.validation.ndcg:.4f}"
            )
            counts = "  ".join(f"{count:,} {what}" for what, count in manifest.counts.items())
            text = f"validation NDCG@20 {score}  {counts}"
        except ModelError as error:
            row["error"] = text = str(error)
        rows.append(row)
        if not as_json:
            click.echo(f"{'*' if row['active'] else ' '} {version}  {text}")
    if as_json:
        click.echo(json.dumps(rows))


@models_group.command()
@click.argument("version")
@options.models
def activate(version: str, models: str) -> None:
    """Check VERSION and make it the active one."""
    _folder(models).activate(version)
    click.echo(f"Version {version} is active.")


@models_group.command()
@options.models
def rollback(models: str) -> None:
    """Go back to the version that was active before this one."""
    click.echo(f"Version {_folder(models).rollback()} is active.")


@models_group.command()
@options.models
@options.option("--keep", type=click.IntRange(1), default=3, help="How many versions to keep.")
def prune(models: str, keep: int) -> None:
    """Delete old versions. The active one always stays, and so does one that is held back."""
    folder = _folder(models)
    removed = folder.prune(keep)
    click.echo("\n".join(f"Deleted {version}." for version in removed) or "Nothing to delete.")
    if held_back := folder.held_back():
        click.echo(
            f"Version {held_back} was not activated, so the older {folder.active()} remains, with "
            f"anyone erased since. To be rid of it, run `socialjgcf models activate {held_back}`, "
            "and prune again.",
            err=True,
        )
