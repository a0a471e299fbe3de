"""The mathematics, against independent computations. These load torch, so they run apart."""

import numpy as np
import pytest
import scipy.sparse
import torch
from scipy.special import eval_jacobi

from training.embeddings.graphs import Graphs
from training.embeddings.judge import Judge
from training.embeddings.network import Network, embeddings_for
from training.embeddings.shard import Shard
from training.embeddings.sparse import Sparse, pair_scores, propagate
from training.embeddings.trainer import Trainer
from training.embeddings.tuning import tune_batch
from training.evaluation import metrics
from training.evaluation.splits import validation_split
from training.settings import Settings

CPU = Shard(torch.device("cpu"))


def random_graphs(settings, users=30, items=40):
    random = np.random.default_rng(0)
    likes = scipy.sparse.csr_array(random.random((users, items)) < 0.15, dtype="f4")
    links = np.triu(random.random((users, users)) < 0.1, 1)
    return Graphs(likes, scipy.sparse.csr_array(links | links.T, dtype="f4"), settings, CPU)


def dense_jgcf(adjacency, embeddings, settings):
    scale = adjacency.sum(1).clip(1) ** -0.5
    values, vectors = np.linalg.eigh(scale[:, None] * adjacency * scale)
    orders = range(settings.order + 1)
    response = np.mean([eval_jacobi(k, settings.a, settings.b, values) for k in orders], 0)
    stop = vectors * response @ vectors.T @ embeddings
    return np.hstack([stop, np.tanh(settings.alpha * embeddings - stop)])


@pytest.mark.parametrize(
    ("order", "a", "b"), [(1, 0, 0), (3, 0.3, -0.5), (3, -0.5, -0.5), (6, 1.85, 1.1)]
)
def test_final_vectors_match_a_dense_eigendecomposition(order, a, b):
    settings = Settings(order=order, a=a, b=b, alpha=0.4, beta=0.3, embedding_size=5)
    graphs, embeddings = random_graphs(settings), torch.randn(70, 5, generator=torch.manual_seed(0))
    users, items = Network(graphs, settings, embeddings)(torch.arange(30), torch.arange(40))

    likes, table = graphs.likes.toarray().astype(float), embeddings.numpy()
    bipartite = np.block([[np.zeros((30, 30)), likes], [likes.T, np.zeros((40, 40))]])
    interaction = dense_jgcf(bipartite, table, settings)
    social = dense_jgcf(graphs.friends.toarray().astype(float), table[:30], settings)
    assert users.detach().numpy() == pytest.approx(0.3 * social + 0.7 * interaction[:30], abs=1e-3)
    assert items.detach().numpy() == pytest.approx(interaction[30:], abs=1e-3)


def test_gradients_match_finite_differences():
    graph = random_graphs(Settings()).interaction
    graph = Sparse(graph.offsets, graph.columns, graph.values.double())
    table = torch.randn(
        70, 2, dtype=torch.double, generator=torch.manual_seed(0), requires_grad=True
    )
    left, right = torch.randint(30, (2, 50))
    assert torch.autograd.gradcheck(lambda t: propagate(t, graph, [0.2, -0.5, 0.7, 1.1]), table)
    assert torch.autograd.gradcheck(lambda t: pair_scores(t[:30], t[30:], left, right), table)


@pytest.mark.parametrize(
    "lengths", [[0, 0], [256, 256], [0, 3, 0, 0, 1000, 21, 0], [255, 2, 255, 0, 513, 1]], ids=str
)
def test_the_pieces_that_a_gpu_multiplies_are_short_and_give_the_same_product(lengths):
    random = np.random.default_rng(0)
    matrix = random.random((len(lengths), 1000), "f4") * (np.arange(1000) < np.c_[lengths])
    table = random.random((1000, 3), "f4")
    short_rows, adder = Sparse.of(scipy.sparse.csr_array(matrix), CPU.device).pieces
    assert short_rows.offsets.diff().max() <= 256
    product = adder @ (short_rows @ torch.from_numpy(table))
    assert product.numpy() == pytest.approx(matrix @ table, rel=1e-4)


@pytest.mark.parametrize(("b", "invertible"), [(-0.5, True), (2.0, False)])
def test_the_start_inverts_the_filter_and_survives_a_root(b, invertible):
    settings = Settings(b=b)
    graphs, targets = random_graphs(settings), torch.randn(70, 3, generator=torch.manual_seed(0))
    embeddings = embeddings_for(targets.clone(), graphs, settings)
    assert embeddings.norm() < 11 * targets.norm()
    if invertible:
        _, items = Network(graphs, settings, embeddings)(torch.arange(30), torch.arange(40))
        assert torch.allclose(items[:, :3], targets[30:], atol=0.05)


@pytest.mark.parametrize(
    "change",
    [{"model": name} for name in ("bpr", "lightgcn", "jgcf", "sociallgn", "socialjgcf")]
    + [{"fusion": "graphsage"}, {"fusion": "sociallgn"}, {"user_tables": 2}],
    ids=str,
)
def test_every_model_learns_and_publishes_its_own_scores(change):
    settings = Settings(
        recipe="paper", learning_rate=0.05, embedding_size=8, batch_size=256, **change
    )
    trainer = Trainer(random_graphs(settings), settings, seed=0)
    losses = [float(trainer.step()) for _ in range(60)]
    assert np.mean(losses[-5:]) < 0.7 * losses[0]
    users, items = trainer.network(torch.arange(30), torch.arange(40))
    vectors = trainer.vectors()
    assert vectors.users @ vectors.items.T == pytest.approx(
        (users @ items.T).detach().numpy(), abs=0.02
    )


def test_no_like_is_trained_against_another():
    everything = scipy.sparse.csr_array(np.ones((5, 8), "f4"))
    settings = Settings(recipe="paper", embedding_size=4)
    graphs = Graphs(everything, scipy.sparse.csr_array((5, 5), dtype="f4"), settings, CPU)
    assert Trainer(graphs, settings, seed=0).step() == 0

    graphs = random_graphs(settings)
    users, items = torch.cartesian_prod(torch.arange(30), torch.arange(40)).T
    assert (graphs.liked(users, items).view(30, 40).numpy() == graphs.likes.toarray()).all()


def test_the_judge_agrees_with_the_metrics():
    whole = random_graphs(Settings(), users=200, items=900)
    split = validation_split(whole.likes, whole.friends, seed=0)
    graphs = Graphs(split.likes, split.follows, Settings(), CPU)
    judge, generator = Judge(graphs, split), torch.manual_seed(0)
    users, items = (
        torch.randn(len(rows), 8, generator=generator) for rows in (judge.users, judge.items)
    )
    scores = np.where(graphs.likes[split.users].toarray(), -np.inf, (users @ items.T).numpy())
    lists = graphs.core[np.argsort(-scores, 1)[:, :20]]
    assert judge(users, items).numpy() == pytest.approx(metrics.list_ndcg(lists, split.targets))


@pytest.mark.parametrize(
    ("users", "given", "expected"),
    [
        (30, {}, 16_384),
        (2_000, {}, 37_500),
        (2_000, {"batch_size": 512}, 512),
    ],
)
def test_many_likes_get_a_large_batch_unless_the_user_chose(users, given, expected):
    settings = Settings(**given)
    found = tune_batch(random_graphs(settings, users, 1_000), settings)
    assert found.batch_size == pytest.approx(expected, 0.01)
