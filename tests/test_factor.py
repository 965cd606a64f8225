from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA

import planted
from jfakit.config.settings import Ivector, JfaSettings, LfaSettings
from jfakit.devices import inverse_cholesky
from jfakit.errors import InputError
from jfakit.factor import em, lowrank, regimens
from jfakit.factor.factor_model import FactorModel, Inference
from jfakit.gmm.training import InMemory, Trainer
from jfakit.pipeline.extractors import Extracted
from jfakit.pipeline.extractors.projection import Projection
from planted import DIM, EMPTY, GAUSSIANS, SIZE, angle


def assert_never_falls(trainer):
    traces = {name: values for name, values in trainer.objectives.items() if not name.startswith("principal")}
    assert traces
    for name, values in traces.items():
        assert np.diff(values).min() > -2e-5, name
        assert values[-1] > values[0], name


def dense_posterior(model, counts, first):
    """One speaker's (y, z, x_1 ... x_H) by one float64 solve."""
    sessions = len(counts)
    design = np.hstack(
        [
            np.tile(np.hstack([model.voices.T, np.diag(model.diagonal)]), (sessions, 1)),
            np.kron(np.eye(sessions), model.channels.T),
        ]
    )
    precision = np.eye(design.shape[1]) + design.T @ (counts.repeat(DIM)[:, None] * design)
    return np.linalg.solve(precision, design.T @ first.ravel())


@pytest.mark.parametrize("rank", [1, 2, 7, 40])
def test_the_batched_inverse_is_numpys(rank):
    factors = np.random.default_rng(0).normal(size=(3, rank, rank))
    matrices = factors @ factors.swapaxes(1, 2) + np.eye(rank)
    np.testing.assert_allclose(inverse_cholesky(matrices), np.linalg.inv(np.linalg.cholesky(matrices)), atol=1e-10)


@pytest.mark.parametrize("sizes", [[1, 1, 1], [3, 1, 6]])
@pytest.mark.parametrize("parts", [(3, 2, 0.3), (3, 2, 0), (0, 2, 0.3), (3, 0, 0.3), (3, 0, 0), (0, 0, 0.3), (0, 2, 0)])
@pytest.mark.parametrize("relevance", [None, 5])
def test_the_joint_posterior_is_the_dense_solution(sizes, parts, relevance):
    model = planted.model(*parts).with_relevance(relevance) if relevance else planted.model(*parts)
    batch = planted.draw(model, sizes)
    found, starts = Inference(model).posterior(batch, 1e-6), np.cumsum([0, *sizes])
    for speaker, rows in enumerate(map(slice, starts[:-1], starts[1:], strict=True)):
        expected = dense_posterior(model, batch.stats.counts[rows], batch.stats.first[rows])
        np.testing.assert_allclose(
            np.concatenate([found.y[speaker], found.z[speaker], found.x[rows].ravel()]), expected, atol=1e-3
        )


def test_jfa_reduces_to_relevance_map_eigenvoice_map_and_lfa():
    batch = planted.draw(planted.model(), [3])
    each, first = batch.stats.counts.repeat(DIM, axis=1).astype(float), batch.stats.first
    counts, pooled = each.sum(axis=0), first.sum(axis=0)

    def offsets(model):
        return Inference(model).speaker_offsets(Inference(model).posterior(batch, 1e-6))[0]

    np.testing.assert_allclose(offsets(EMPTY.with_relevance(14)), pooled / (counts + 14), atol=1e-5)
    v = planted.model(3, 0).voices
    np.testing.assert_allclose(
        offsets(planted.model(3, 0)), np.linalg.solve(np.eye(3) + v * counts @ v.T, v @ pooled) @ v, atol=1e-4
    )
    u, dz = planted.model(0, 2).channels, np.zeros(SIZE)
    for _ in range(2000):  # ALIZE's alternation, run until it settles
        x = np.array(
            [np.linalg.solve(np.eye(2) + u * n @ u.T, u @ (f - n * dz)) for n, f in zip(each, first, strict=True)]
        )
        dz = (first - each * (x @ u)).sum(axis=0) / (14 + counts)
    np.testing.assert_allclose(offsets(planted.model(0, 2).with_relevance(14)), dz, atol=1e-4)


def test_the_low_rank_update_is_equations_2_13_to_2_16():
    v, stats = planted.model(3, 0, seed=1).voices, planted.draw(planted.model(3, 0), [1] * 20).stats
    a, c, objective = np.zeros((GAUSSIANS, 3, 3)), np.zeros((3, SIZE)), 0
    for n, f in zip(stats.counts.astype(float), stats.first, strict=True):
        each = n.repeat(DIM)
        covariance = np.linalg.inv(np.eye(3) + v * each @ v.T)
        y = covariance @ v @ f
        a, c = a + n[:, None, None] * (covariance + np.outer(y, y)), c + np.outer(y, f)
        objective += multivariate_normal.logpdf(f / each, cov=v.T @ v + np.diag(1 / each)) - multivariate_normal.logpdf(
            f / each, cov=np.diag(1 / each)
        )
    expected = np.hstack([np.linalg.solve(a[g], c[:, g * DIM : (g + 1) * DIM]) for g in range(GAUSSIANS)])
    sums = lowrank.expect(lowrank.Subspace.of(v, GAUSSIANS), stats)
    np.testing.assert_allclose(lowrank.maximise(sums), expected, atol=1e-3)
    assert sums.objective == pytest.approx(objective, rel=1e-4)


def test_the_update_of_a_gaussian_that_few_speakers_use_is_solved_in_full_precision():
    rng = np.random.default_rng(0)
    factors = [rng.normal(size=(40, speakers)) for speakers in (400, 3, 0)]
    moments = np.array([each @ each.T for each in factors], "float32")
    cross = rng.normal(size=(40, 3, DIM)).astype("float32")
    sums = lowrank.LowRankSums(lowrank.pack(moments), cross.reshape(40, -1), None, None, 1, np.ones(3), None, 0)
    ridged = moments.astype(float) * (1 + 1e-5 * np.eye(40)) + lowrank.RIDGE * np.eye(40)
    found = lowrank.maximise(sums).reshape(cross.shape).swapaxes(0, 1)
    for own, expected in zip(found, np.linalg.solve(ridged, cross.swapaxes(0, 1)), strict=True):
        assert np.linalg.norm(own - expected) < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("parts", [(0, 2, 0.3), (3, 2, 0), (3, 2, 0.3)])
def test_us_update_is_that_of_each_recordings_residual(parts):
    model = planted.model(*parts)
    batch = planted.draw(model, [3, 3, 1, 6, 2, 2])
    weights = np.linspace(0.5, 1.5, 17, dtype="float32")
    batch = replace(batch, stats=replace(batch.stats, second=None), weights=weights)
    inference = Inference(model)
    offsets = inference.speaker_offsets(inference.posterior(batch, em.TOLERANCE))
    sums = lowrank.expect(inference.channels, batch.stats.minus(offsets.repeat(batch.sizes, axis=0)), weights)
    found = em.iterate(model, "channels", InMemory([batch]), em.Update(divergence=False))[0]
    np.testing.assert_allclose(found.channels, lowrank.maximise(sums), atol=1e-4)


@pytest.mark.parametrize("passes", [0, 2])
def test_lfa_and_the_ivector_extractor_recover_planted_subspaces(passes):
    truth, trainer = planted.model(0, 2).with_relevance(14), Trainer()
    found = regimens.train_lfa(EMPTY, planted.corpus(truth), LfaSettings(2, 14, passes, 10), 0, trainer)
    assert angle(found.channels, truth.channels) < 3
    np.testing.assert_allclose(found.channels.T @ found.channels, truth.channels.T @ truth.channels, atol=0.15)
    truth = planted.model(3, 0)
    found = regimens.train_ivector(EMPTY, planted.corpus(truth, 1000, 1), Ivector(3, passes, 10), 0, trainer)
    assert angle(found.voices, truth.voices) < 3
    assert_never_falls(trainer)


@pytest.mark.parametrize(("regimen", "limit"), [("pca", 25), ("simultaneous", 10), ("disjoint", 25), ("coupled", 10)])
def test_each_regimen_recovers_u_and_v(regimen, limit):
    truth, trainer = planted.model(), Trainer()
    settings = JfaSettings(3, 2, regimen, "none", iterations=25, pca_passes=1)
    found = regimens.train_jfa(EMPTY, planted.corpus(truth, sessions=6), None, settings, 0, trainer)
    assert angle(found.voices, truth.voices) < limit and angle(found.channels, truth.channels) < limit
    if regimen != "pca":
        assert_never_falls(trainer)


def test_projected_vectors_are_the_principal_components_of_the_supervectors():
    batch = planted.draw(planted.model(3, 0), [1] * 400)
    corpus = regimens.Corpus(InMemory([batch]), 400, 400)
    supervectors, axes = regimens.train_projection(EMPTY, corpus, Ivector(3, iterations=0), 0, Trainer())
    extractor = Projection(supervectors, axes.astype("float16"))
    extractor.warm_up(map)
    found = extractor.extract(Extracted(statistics=batch.stats)).vectors()
    counts = batch.stats.counts.repeat(DIM, axis=1)
    usual = counts.mean(axis=0)
    expected = PCA(3).fit_transform(usual**0.5 * batch.stats.first / (counts + 0.3 * usual))
    assert (np.abs(np.corrcoef(found.T, expected.T)[:3, 3:].diagonal()) > 0.999).all()


@pytest.mark.parametrize(("spare", "rank"), [(30, 15), (1000, 40), (2500, 50), (100_000, 64)])
def test_more_sessions_give_lfa_more_channel_directions(spare, rank):
    corpus = regimens.Corpus(InMemory([]), 100, 100 + spare)
    assert regimens.channel_rank("lfa.rank", 0, corpus, FactorModel.empty(64, 10), most=64) == rank


def test_pca_is_the_eigendecomposition_of_the_scatter():
    batch = planted.draw(planted.model(), [4] * 50)
    found = regimens.train_jfa(
        EMPTY, regimens.Corpus(InMemory([batch]), 50, 200), None, JfaSettings(3, 2, "pca", "none", 14), 0, Trainer()
    )
    points = (batch.stats.first / (batch.stats.counts.repeat(DIM, axis=1) + 14)).reshape(50, 4, SIZE)
    within = (points - points.mean(axis=1, keepdims=True)).reshape(200, SIZE)
    for loadings, scatter in (
        (found.voices, np.cov(points.mean(axis=1).T, bias=True)),
        (found.channels, within.T @ within / 150),
    ):
        values, vectors = (part[..., -len(loadings) :] for part in np.linalg.eigh(scatter))
        np.testing.assert_allclose(loadings.T @ loadings, vectors * values @ vectors.T, atol=1e-3)


@pytest.mark.parametrize("part", ["voices", "diagonal"])
@pytest.mark.parametrize(
    "update", [em.Update(divergence=False), em.Update(likelihood=False, mean=True), em.Update(mean=True, variance=True)]
)
def test_pure_models_climb_and_find_the_mean_and_variance(part, update):
    truth = planted.model(3, 0) if part == "voices" else planted.model(0, 0, 0.4)
    shift = 0.8 * truth.voices[0] if part == "voices" else np.full(SIZE, 0.3, "float32")
    truth = replace(truth, shift=shift, scale=np.full(SIZE, 0.7 if update.variance else 1, "float32"))
    start = replace(EMPTY, voices=2 * truth.voices, diagonal=2 * truth.diagonal)
    found = regimens.fit("EM", start, {part: update}, planted.corpus(truth, 1000, 1), 15, trainer := Trainer())
    assert_never_falls(trainer)
    if update.mean:
        np.testing.assert_allclose(found.shift, truth.shift, atol=0.08)
        np.testing.assert_allclose(found.scale, truth.scale, atol=0.02)
        np.testing.assert_allclose(
            np.linalg.norm(getattr(found, part)), np.linalg.norm(getattr(truth, part)), rtol=0.06
        )


@pytest.mark.parametrize("way", ["joint", "decoupled"])
def test_d_is_recovered_beside_u_and_v(way):
    truth, trainer = planted.model(diagonal=0.2), Trainer()
    settings = JfaSettings(3, 2, "coupled", way, relevance=4, iterations=12, update_variance=way == "decoupled")
    found = regimens.train_jfa(
        EMPTY, planted.corpus(truth, 400), planted.corpus(truth, 400, seed=1), settings, 0, trainer
    )
    assert np.corrcoef(found.diagonal, truth.diagonal)[0, 1] > 0.9
    assert np.median(found.diagonal / truth.diagonal) == pytest.approx(1, abs=0.15)
    assert_never_falls(trainer)


def test_the_chosen_rank_leaves_a_joint_d_something_and_a_collapse_is_named():
    corpus = planted.corpus(planted.model(2, diagonal=0.3), speakers=24)

    def train(rank):
        settings, trainer = JfaSettings(rank, 2, diagonal="joint", iterations=30), Trainer()
        return regimens.train_jfa(EMPTY, corpus, None, settings, 0, trainer).diagonal.mean(), trainer.remarks

    (chosen, silence), (collapsed, remarks) = train(0), train(24)
    assert chosen == pytest.approx(0.3, rel=0.25) and not silence
    assert collapsed < 0.05 and "Lower jfa.eigenvoices" in remarks[0]


def test_adaptation_moves_m_v_and_d_but_not_u_sigma_or_the_span():
    trained = planted.model(diagonal=0.1)
    population = replace(trained, voices=2 * trained.voices, diagonal=2 * trained.diagonal, shift=trained.voices[0])
    found = regimens.adapt_to_population(trained, planted.corpus(population), Trainer())
    assert (
        (found.channels == trained.channels).all()
        and (found.scale == 1).all()
        and angle(found.voices, trained.voices) < 0.1
    )
    assert np.linalg.norm(found.voices) == pytest.approx(np.linalg.norm(population.voices), rel=0.15)
    assert (found.diagonal > trained.diagonal).mean() > 0.9
    assert np.linalg.norm(found.shift - population.shift) < 0.5 * np.linalg.norm(population.shift)


def test_a_weight_is_the_same_as_repeating_the_data():
    a, b = (planted.draw(planted.model(seed=seed), [4] * 30) for seed in (1, 2))
    start = planted.model(0, 2).with_relevance(14)
    weighted, repeated = (
        em.iterate(start, "channels", InMemory(data), em.Update())[0]
        for data in ([replace(a, weights=np.full(120, 3, "float32")), b], [a, a, a, b])
    )
    np.testing.assert_allclose(weighted.channels, repeated.channels, atol=1e-4)


def test_a_rank_that_the_data_cannot_support_is_explained():
    few = planted.corpus(planted.model(), 4, 2)
    with pytest.raises(InputError, match="each eigenvoice needs a speaker, and there are 4"):
        regimens.train_jfa(EMPTY, few, None, JfaSettings(eigenvoices=10), 0, Trainer())
    with pytest.raises(InputError, match="8 recordings of 4 speakers give 4"):
        regimens.train_lfa(EMPTY, few, LfaSettings(rank=5), 0, Trainer())
    assert len(regimens.train_lfa(EMPTY, few, LfaSettings(), 0, Trainer()).channels) == 2
