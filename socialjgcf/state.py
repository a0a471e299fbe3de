"""`socialjgcf state`."""

from pathlib import Path

import click

from common.errors import InputError
from socialjgcf import options


@click.group("state")
def state_group() -> None:
    """Back up, move and restore the live state: all that was written through the API."""


@state_group.command("export")
@options.option("--out", type=options.PATH, required=True, metavar="F", help="A Parquet file.")
@options.models
@options.state
def export_state(out: Path, models: str, state: str | None) -> None:
    """Write the whole state to a file. The service can go on running."""
    options.require_train_extra("polars")
    import asyncio

    from live_state.location import reading
    from training.data import snapshot

    async def export() -> str:
        async with reading(state, models, any_state=state is not None) as found:
            if found is None:
                raise InputError("there is no live state there: see --state and --models")
            return f"{await snapshot.export_state(found[0], out):,} events from {found[0].location}"

    click.echo(f"Wrote {asyncio.run(export())} to {out}.")


@state_group.command("import")
@click.argument("backup", type=options.PATH, metavar="F")
@options.models
@options.state
def import_state(backup: Path, models: str, state: str | None) -> None:
    """Load an exported state into an empty store. A service that waits for it goes on."""
    options.require_train_extra("polars")
    import asyncio

    from live_state.location import store_at
    from training.data import snapshot

    store = store_at(state, models)
    count = asyncio.run(snapshot.import_state(store, backup))
    click.echo(f"Imported {count:,} events into {store.location}.")


@state_group.command()
@options.models
@options.state
def accept(models: str, state: str | None) -> None:
    """Go on with whatever --state holds now, in place of a state that was lost."""
    import asyncio

    from live_state.location import accept_state

    click.echo(
        f"Accepted the state in {asyncio.run(accept_state(state, models))}. Send any erasures that "
        "it lacks again before the next training, or those people will come back."
    )
