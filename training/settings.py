"""Every training setting. docs/configuration.md lists them for users."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from common.errors import InputError

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0)]

FRIEND_SETTINGS = {"fusion", "beta", "user_tables", "friend_weight", "mutual_friend_weight"}

_PAPER_RECIPE = {
    "start": "random",
    "embedding_size": 64,
    "served_size": 128,
    "batch_size": 2048,
    "learning_rate": 1e-3,
    "regularization": 1e-4,
    "max_steps": 60_000,
    "check_every": 360,
    "patience": 30,
    "min_item_likes": 0,
    "item_shrinkage": 0,
    "fusion": "learned",
    "blend": False,
    "tune": False,
}


class Settings(BaseModel):
    """A setting that the user gives is fixed. Tuning moves only the others."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recipe: Literal["fast", "paper"] = "fast"  # "paper" changes the defaults below to the paper's
    tune: bool = True  # search the start's settings on validation data
    time_budget: Amount = 120  # seconds after which tuning stops and keeps its best so far

    # The model
    model: Literal["socialjgcf", "jgcf", "lightgcn", "sociallgn", "bpr"] = "socialjgcf"
    embedding_size: Annotated[int, Field(ge=1, le=4096)] = 128
    order: Annotated[int, Field(ge=1, le=10)] = 3  # K: how many hops the filter reaches
    a: Annotated[float, Field(gt=-1)] = 0.3  # the Jacobi basis's two shape parameters
    b: Annotated[float, Field(gt=-1)] = -0.5
    alpha: float = 0.3  # the band-pass half is tanh(alpha * E - band_stop)
    fusion: Literal["fixed", "learned", "graphsage", "sociallgn"] = "fixed"
    beta: Annotated[float, Field(ge=0, lt=1)] = 0.1  # the friend graph's share of a user's vector
    user_tables: Literal[1, 2] = 1  # 2 gives the friend graph embeddings of its own
    min_item_likes: Annotated[int, Field(ge=0)] = 2  # rarer items are folded in after the fit

    # The start
    start: Literal["spectral", "random"] = "spectral"
    user_damping: Share = 0.35  # a user's likes weigh 1 / count ** user_damping
    item_damping: Share = 0.35  # an item's likes weigh 1 / (count + 1) ** item_damping
    friend_weight: Amount = 0.02  # how alike friends are taken to be
    mutual_friend_weight: Amount = 0.0  # how alike people with friends in common are taken to be
    knee: Count = 48  # the start's low-pass cut-off: the eigenvector that counts by a half
    sharpness: Amount = 6.0  # how fast they fall around the knee
    popularity_damping: Annotated[float, Field(ge=-1, le=1)] = 0.1  # scores over count ** this

    # BPR
    batch_size: Count = 16_384
    learning_rate: Annotated[float, Field(gt=0)] = 0.03
    regularization: Amount = 1e-4  # lambda
    steps: Annotated[int, Field(ge=0)] | None = None  # None stops where validation is best
    max_steps: Count = 40
    check_every: Count = 10  # steps between validations
    patience: Count = 4  # validations without a gain before stopping

    # Ranking
    item_shrinkage: Amount = 2  # an item's vector is scaled by likes / (likes + this)
    served_size: Count | None = None  # wider final vectors are projected down to this
    blend: bool = True  # False ranks trained users by their vector alone

    @model_validator(mode="before")
    @classmethod
    def _apply_recipe(cls, given: dict[str, Any]) -> dict[str, Any]:
        return _PAPER_RECIPE | given if given.get("recipe") == "paper" else given

    @property
    def uses_friends(self) -> bool:
        return self.model in ("socialjgcf", "sociallgn")

    @property
    def has_band_pass(self) -> bool:
        return self.model in ("socialjgcf", "jgcf")

    def served_width(self, items: int) -> int:
        """By default both bands are served whole, unless the catalog is large."""
        return self.served_size or self.embedding_size * (2 if items <= 50_000 else 1)

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


def read_settings(path: Path | None) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(path.read_text("utf-8-sig")) if path else {})
    except ValidationError as error:
        first = error.errors()[0]
        problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f"{path}: {first['loc'][0]}: {problem}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the settings in {path}: {error}") from None
