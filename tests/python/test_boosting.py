"""roost.lightgbm and roost.xgboost, with the real libraries."""

import concurrent.futures
import contextlib
import functools
import gzip
import importlib
import os
import pickle
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from conftest import ROOST, Hosts
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression

import roost

pytestmark = pytest.mark.slow

X, y = make_classification(3000, 20, n_informative=8, n_classes=3, class_sep=2, random_state=0)
TEST = X[2000:], y[2000:]
X, y = X[:2000], y[:2000]


@pytest.fixture(params=["lightgbm", "xgboost"])
def library(request):
    return library_named(request.param)


def library_named(name):
    """Either library under the same names."""
    plain, ours = importlib.import_module(name), importlib.import_module(f"roost.{name}")
    prefix, quiet = ("LGBM", {"verbose": -1}) if name == "lightgbm" else ("XGB", {})
    small = {"n_estimators": 10, "learning_rate": 0.3, **quiet}
    return SimpleNamespace(
        name=name,
        plain=plain,
        ours=ours,
        Plain=functools.partial(getattr(plain, f"{prefix}Classifier"), **small),
        Classifier=functools.partial(getattr(ours, f"{prefix}Classifier"), **small),
        Regressor=functools.partial(getattr(ours, f"{prefix}Regressor"), **small),
        multiclass={
            "objective": "multiclass" if quiet else "multi:softprob",
            "num_class": 3,
            **quiet,
        },
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The default client, with two slots on each of two hosts."""
    hosts = Hosts(tmp_path_factory.mktemp("boosting"))
    hosts.add_nanny("a", workers=2)
    hosts.add_nanny("b", workers=2)
    with contextlib.closing(hosts), roost.Client(hosts.file) as made:
        made.wait_for_workers(4, timeout=120)
        yield made


@functools.cache
def fashion(part, rows):
    """The first rows of Fashion-MNIST, at 14 by 14 pixels."""

    def read(name, header):
        path = Path("/usr/share/datasets/fashion-mnist", f"{part}-{name}-ubyte.gz")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 14, 2, 14, 2)[:rows]
    return images.mean(axis=(2, 4), dtype=np.float32).reshape(rows, -1), read("labels-idx1", 8)[
        :rows
    ]


def noting_slots(library, folder):
    """Arguments of the constructor and of `fit`, with which each member leaves its slot's name."""

    def note(*_):
        (folder / roost.this_task().worker.replace("/", "-")).touch()

    if library.name == "lightgbm":
        return {}, {"callbacks": [note]}

    class Note(library.plain.callback.TrainingCallback):
        after_iteration = note

    return {"callbacks": [Note()]}, {}


def compare_on_fashion_mnist(name):
    """Runs under two_hosts.sh."""
    library, cluster = library_named(name), roost.Client("cluster.json")
    cluster.wait_for_workers(4, timeout=120)
    images, labels = fashion("train", 12_000)
    test = fashion("t10k", 10_000)
    settings = {"max_bin": 63, "reg_lambda": 5}
    alone = library.Plain(**settings, n_jobs=1).fit(images, labels).score(*test)
    parts = [
        cluster.submit(np.copy, part, workers=host)
        for part, host in zip(np.split(images, 4), "abab", strict=True)
    ]
    for members in (2, 4):
        (folder := Path.cwd() / str(members)).mkdir()
        made, fitted = noting_slots(library, folder)
        model = library.Classifier(**settings, **made).fit(parts, labels, members=members, **fitted)
        print(library.name, members, model.score(*test), alone)
        assert model.score(*test) == pytest.approx(alone, abs=0.01)
        assert sorted(path.name[0] for path in folder.iterdir()) == sorted("ab" * (members // 2))
    assert alone > 0.8


def test_fashion_mnist_across_two_hosts_is_as_accurate_as_in_one_process(library, tmp_path):
    apart = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*apart, "true"], check=False).returncode != 0:
        pytest.skip("needs root, for network namespaces")
    here = Path(__file__).parent
    program = f"import test_boosting; test_boosting.compare_on_fashion_mnist({library.name!r})"
    subprocess.run(
        [*apart, here / "two_hosts.sh", ROOST, sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": f"{here}:{Path(roost.__file__).parents[1]}"},
        check=True,
        timeout=280,
    )


def test_30_fits_two_at_a_time_beside_other_tasks(cluster, library):
    done = threading.Event()

    def stream():
        rounds = 0
        while not done.is_set():
            assert cluster.gather(cluster.map(abs, range(-5, 0))) == [5, 4, 3, 2, 1]
            rounds += 1
        return rounds

    def fit(index):
        return library.Classifier(n_estimators=3).fit(X, y, members=2 + index % 2).score(*TEST)

    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        others = threads.submit(stream)
        try:
            scores = list(threads.map(fit, range(30)))
        finally:
            done.set()
        assert others.result() > 0
    assert len(scores) == 30
    assert min(scores) > 0.85


def test_train_returns_a_plain_booster_and_stops_early_on_the_whole_set(cluster, library):
    history = {}
    noise = TEST[0], np.random.default_rng(0).permutation(TEST[1])
    in_parts = [cluster.scatter(np.split(each, 2)) for each in noise]
    if library.name == "lightgbm":
        stopping = {"callbacks": [library.plain.early_stopping(2)]}
    else:
        stopping = {"early_stopping_rounds": 2}
    booster = library.ours.train(
        library.multiclass,
        np.split(X, 4),
        np.split(y, 4),
        200,
        members=3,
        eval_set=[tuple(in_parts)],
        eval_names=["noise"],
        evals_result=history,
        **stopping,
    )
    assert type(booster) is library.plain.Booster
    (losses,) = history["noise"].values()
    assert len(losses) == 3
    rows = noise[0] if library.name == "lightgbm" else library.plain.DMatrix(noise[0])
    chances = booster.predict(rows)[np.arange(1000), noise[1]]
    assert -np.log(chances).mean() == pytest.approx(
        losses[0 if library.name == "lightgbm" else -1], rel=1e-4
    )


def test_every_member_counts_even_if_it_lacks_a_class(cluster, library):
    order = np.argsort(y, kind="stable")
    model = library.Classifier().fit(X[order], y[order], members=3, eval_set=[TEST])
    assert list(model.classes_) == [0, 1, 2]
    assert model.score(*TEST) > 0.85
    assert len(model.evals_result_) == 1


def test_weights_stay_with_their_rows(cluster, library):
    features, target = make_regression(2000, 3, random_state=0)
    trusted = np.random.default_rng(0).random(2000) < 0.5
    told = np.where(trusted, target, -target)
    weights = cluster.scatter(np.split(trusted * 1.0, 2))
    model = library.Regressor(n_estimators=20)
    assert (
        model.fit(np.split(features, 5), told, sample_weight=weights).score(features, target) > 0.9
    )


def test_one_future_is_spread_and_the_model_is_an_ordinary_one(cluster, library, tmp_path):
    made, fitted = noting_slots(library, tmp_path)
    model = clone(library.Classifier(**made))
    before = model.get_params()
    model.fit(cluster.submit(np.copy, X, workers="a"), cluster.scatter(y), **fitted)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-0", "a-1", "b-0", "b-1"]
    assert model.get_params().keys() == before.keys()
    saved = pickle.dumps(library.Classifier().fit(X, y, members=1).to_local())
    assert b"roost" not in saved
    assert pickle.loads(saved).score(*TEST) > 0.85


def test_frames_sparse_matrices_and_dask_collections(cluster, library):
    import dask.array as da
    import dask.dataframe as dd
    import scipy.sparse

    frame = pd.DataFrame(X).add_prefix("x")
    for data, labels, test in [
        (
            dd.from_pandas(frame, 3),
            dd.from_pandas(pd.Series(y), 3),
            pd.DataFrame(TEST[0]).add_prefix("x"),
        ),
        (da.from_array(X, (700, 7)), da.from_array(y, 700), TEST[0]),
        (scipy.sparse.coo_matrix(X), list(y), TEST[0]),
    ]:
        assert library.Classifier().fit(data, labels, members=2).score(test, TEST[1]) > 0.85


def categories(*names):
    return pd.DataFrame({"c": pd.Categorical(list(names) * 500)})


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (X, y[:-1], "X has 2000 rows, but y has 1999"),
        (np.split(X, 2), np.split(y, [999]), "partition 0 has 1000 rows in X, but 999 in y"),
        ([X[:1000], X[1000:, :5]], y, "differ in their number of columns"),
        ([categories("a", "b"), categories("b", "c")], y, "differ in their categories"),
        ([X, X[:0]], y, "has no rows"),
    ],
    ids=["total", "partition", "columns", "categories", "empty"],
)
def test_data_that_does_not_fit_together_is_named(cluster, library, features, labels, message):
    with pytest.raises(roost.GangFailed, match=message):
        library.Classifier().fit(features, labels, members=2)


@pytest.mark.parametrize("how", ["raise", "exit"])
def test_a_member_that_fails_in_mid_run_is_the_cause_and_the_next_fit_works(cluster, library, how):
    def objective(labels, predicted):
        if len(labels) == 900 and predicted.std() > 0:
            os._exit(9) if how == "exit" else 1 / 0
        return predicted - labels, np.ones_like(labels)

    with pytest.raises(roost.GangFailed) as caught:
        library.Regressor(objective=objective).fit(np.split(X, [900]), y, members=2)
    assert isinstance(
        caught.value.cause, roost.WorkerCrashed if how == "exit" else ZeroDivisionError
    )
    assert library.Classifier().fit(X, y, members=4).score(*TEST) > 0.85


def skewed():
    """Partitions of unlike sizes and slopes. Features have few values, so that all bins agree."""
    random = np.random.default_rng(0)
    parts = [random.integers(0, 8, (rows, 3)) / 8 for rows in (1200, 2800)]
    return parts, [1 + slope * x[:, 0] + x[:, 1] for slope, x in zip((1, 9), parts, strict=True)]


DISTRIBUTED = {
    "lightgbm": [
        {},
        {"linear_tree": "false", "cegb_penalty_feature_lazy": [0, 0, 0], "objective": "poisson"},
        {"boosting_type": "dart"},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"data_sample_strategy": "goss"},
        {"extra_trees": True, "path_smooth": 10, "reg_lambda": 50},
        {"use_quantized_grad": True},
        {"monotone_constraints": [1, 1, 0], "cegb_penalty_split": 0.01},
    ],
    "xgboost": [
        {},
        {"tree_method": "approx", "objective": "count:poisson"},
        {"booster": "dart", "rate_drop": 0.2, "subsample": 0.7},
        {"num_parallel_tree": 3, "subsample": 0.6},
        {"multi_strategy": "multi_output_tree", "grow_policy": "lossguide"},
        {"monotone_constraints": "(1,1,0)", "interaction_constraints": "[[0],[1,2]]"},
    ],
}
UNDISTRIBUTED = {
    "lightgbm": [
        {"linear_tree": True},
        {"linear_trees": "TRUE"},
        {"linear_tree": "'+'"},
        {"linear_tree": np.True_},
        {"objective": "quantile"},
        {"loss": "MAE"},
        {"application": "mape"},
        {"tree_type": "voting"},
        {"cegb_penalty_feature_lazy": np.array([0, 0.5, 0])},
        {"cegb_penalty_feature_coupled": "0,5,0"},
        {"mc_method": "advanced"},
        {"interaction_constraints": [[0], [1, 2]]},
        {"forced_splits": Path("splits.json")},
        {"device": "cuda"},
    ],
    "xgboost": [
        {"booster": "gblinear"},
        {"objective": "reg:absoluteerror"},
        {"objective": "reg:quantileerror"},
        {"objective": "survival:cox"},
        {"objective": "rank:pairwise"},
        {"tree_method": "exact"},
        {"updater": "grow_histmaker,prune"},
        {"eval_metric": ["rmse", "ams@0.15"]},
    ],
}


def test_what_is_let_through_learns_from_every_members_rows(cluster, library):
    parts, labels = skewed()
    rows, all_labels = np.concatenate(parts), np.concatenate(labels)
    for settings in DISTRIBUTED[library.name]:
        model = library.Regressor(n_estimators=30, max_depth=3, n_jobs=1, **settings)
        alone = clone(model.to_local()).fit(rows, all_labels).predict(rows)
        together = model.fit(parts, labels, members=2).predict(rows)
        # From either member's rows alone, the difference is 1 or more.
        assert np.abs(together - alone).mean() < 0.3, settings


def test_what_the_library_does_not_distribute_is_refused(cluster, library):
    for settings in UNDISTRIBUTED[library.name]:
        words = f"{next(iter(settings))}=.*members=1"
        with pytest.raises(roost.InvalidRequest, match=words):
            library.ours.train(settings, *skewed())
        with pytest.raises(roost.InvalidRequest, match=words):
            library.Regressor(**settings).fit(*skewed(), members=2)


def test_one_member_trains_a_linear_model_on_all_rows(cluster, library):
    model = library.Regressor(n_estimators=200, **UNDISTRIBUTED[library.name][0])
    rows = np.concatenate(skewed()[0])
    slope, _ = np.polyfit(rows[:, 0], model.fit(*skewed(), members=1).predict(rows), 1)
    assert slope == pytest.approx(0.3 * 1 + 0.7 * 9, abs=0.3)


def test_xgboost_refuses_what_comes_with_an_earlier_model_or_the_matrix(cluster, tmp_path):
    ours = library_named("xgboost").ours
    linear = ours.XGBRegressor(n_estimators=1, booster="gblinear").fit(*skewed(), members=1)
    linear.get_booster().save_model(tmp_path / "linear.json")
    for earlier in (linear, linear.get_booster(), tmp_path / "linear.json"):
        with pytest.raises(roost.InvalidRequest, match="gblinear"):
            ours.XGBRegressor().fit(*skewed(), xgb_model=earlier)
    median = ours.train({"objective": "reg:absoluteerror"}, *skewed(), 1, members=1)
    with pytest.raises(roost.InvalidRequest, match="absoluteerror"):
        ours.train({}, *skewed(), xgb_model=median)
    more = ours.train({"objective": "reg:squarederror"}, *skewed(), 1, xgb_model=median)
    assert more.num_boosted_rounds() == 2
    by_column = importlib.import_module("xgboost.core").DataSplitMode.COL
    with pytest.raises(roost.InvalidRequest, match="data_split_mode"):
        ours.train({}, *skewed(), dmatrix={"data_split_mode": by_column})


def sorted_rows(form):
    """Rows sorted by every feature. Each third has categories, or missing values, of its own."""
    import pyarrow as pa
    import scipy.sparse

    line = np.linspace(0, 1, 1800)
    kind = np.arange(1800) // 200
    late = np.where(line > 0.9, np.nan, np.maximum(line - 0.7, 0))
    target = 10 * line + kind % 2 + 3 * np.isnan(late)
    if form == "frame":
        kinds = pd.Categorical.from_codes(kind, list("ihgfedcba"))
        return pd.DataFrame({"line": line, "kind": kinds, "late": late}), target
    if form == "arrow":
        return pa.table({"line": line, "kind": kind, "late": late}), target
    rows = np.column_stack([line, kind, late])
    return scipy.sparse.csr_matrix(rows) if form == "sparse" else rows, target


def bins(booster):
    """Each feature's range, or its categories."""
    return booster.dump_model()["feature_infos"]


@pytest.mark.parametrize("form", ["array", "frame", "sparse"])
@pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
def test_lightgbm_estimators_on_sorted_rows_match_one_process(cluster, kind, form):
    rows, target = sorted_rows(form)
    labels = target if kind == "Regressor" else np.digitize(target, [2, 9])
    model = getattr(library_named("lightgbm"), kind)(num_leaves=4, max_bin=63, n_jobs=1)
    # Members estimate a leaf's rows from its hessians, so no split may depend on their number.
    model.set_params(min_child_samples=0, max_cat_to_onehot=16, min_split_gain=1e-3)
    more = {} if form == "frame" else {"categorical_feature": [1]}
    alone = clone(model.to_local()).fit(rows, labels, eval_X=rows.copy(), eval_y=labels, **more)
    model.fit(rows, labels, eval_set=[(rows, labels)], members=3, **more)
    assert bins(model.booster_) == bins(alone.booster_)
    assert model.predict(rows, raw_score=True) == pytest.approx(
        alone.predict(rows, raw_score=True), abs=1e-4
    )
    assert model.best_score_["valid_0"] == pytest.approx(alone.best_score_["valid_0"], rel=1e-4)
    assert hasattr(model, "feature_names_in_") == hasattr(alone, "feature_names_in_")


@pytest.mark.parametrize(
    ("form", "settings"),
    [
        ("array", {}),
        ("arrow", {}),
        ("frame", {"max_bins": 7}),
        ("sparse", {"max_bin_by_feature": [5, 20, 3], "zero_as_missing": True}),
        ("array", {"min_data_in_bin": 150, "use_missing": False}),
        ("frame", {"objective": lambda scores, rows: (scores - rows.get_label(), scores * 0 + 1)}),
    ],
)
def test_lightgbm_train_on_sorted_rows_of_unlike_sizes_matches_one_process(cluster, form, settings):
    import lightgbm

    rows, target = sorted_rows(form)
    params = {"verbose": -1, "num_leaves": 4, "boost_from_average": False, **settings}
    alone = lightgbm.train({**params, "num_threads": 1}, lightgbm.Dataset(rows, target), 10)
    parts, history = [rows[:100], rows[100:]], {}
    booster = library_named("lightgbm").ours.train(
        {**params, "metric": "l2"},
        parts,
        target,
        10,
        eval_set=[(parts, target)],
        evals_result=history,
    )
    expected = alone.predict(rows)
    assert booster.predict(rows) == pytest.approx(expected, abs=1e-4)
    assert history["valid_0"]["l2"][-1] == pytest.approx(np.mean((expected - target) ** 2), 1e-4)


def test_lightgbm_samples_members_in_proportion_to_their_rows(cluster):
    line = np.linspace(0, 1, 6000)[:, None]
    model = library_named("lightgbm").Regressor(max_bin=4, subsample_for_bin=600, n_jobs=1)
    alone = clone(model.to_local()).fit(line, line[:, 0])
    model.fit(np.split(line, [600]), line[:, 0])
    edges, expected = (
        np.unique(each.booster_.trees_to_dataframe()["threshold"].dropna())
        for each in (model, alone)
    )
    assert edges == pytest.approx(expected, abs=0.08)


def test_lightgbm_keeps_a_feature_that_fills_a_leaf_but_is_rare_in_the_sample(cluster):
    flag = (np.arange(6000) >= 5700)[:, None] * 1.0
    model = library_named("lightgbm").Regressor(subsample_for_bin=600, min_data=100, n_jobs=1)
    alone = clone(model.to_local()).fit(flag, flag[:, 0]).predict(flag)
    assert alone[-1] > 0.9
    assert model.fit(flag, flag[:, 0], members=2).predict(flag) == pytest.approx(alone, abs=1e-4)


def test_the_pooled_sample_is_bounded_and_the_same_on_every_member(cluster):
    from roost.adapters._boosting import pooled_sample

    def sample(member):
        return pooled_sample(member, member.partitions[0], 50, seed=1)

    parts = cluster.scatter([np.arange(100), np.arange(100, 1000)])
    (first, total), (second, _) = cluster.gang(sample, size=2, partitions=parts).result()
    assert list(first) == list(second)
    assert (total, len(first), len(set(first)), sum(first < 100)) == (1000, 50, 50, 5)


def test_lightgbm_leaves_no_network_in_its_model(cluster):
    import lightgbm

    booster = roost.lightgbm.train({"verbose": -1}, X, y, 3, members=2)
    assert "127.0.0.1" not in booster.model_to_string()
    for each in (booster, lightgbm.Booster(model_str=booster.model_to_string())):
        assert each.refit(*TEST).num_trees() == 3
    for params in ({"num_machines": 2}, {"tree_learner": "feature"}):
        with pytest.raises(ValueError, match=next(iter(params))):
            roost.lightgbm.train(params, X, y)


def test_lightgbm_balances_classes_over_all_rows(cluster):
    names = np.where(np.arange(2000) < 200, "rare", "common")
    model = roost.lightgbm.LGBMClassifier(class_weight="balanced", min_split_gain=1e9, verbose=-1)
    model.fit(X, names, members=2)
    assert model.predict_proba(X[:1]) == pytest.approx(np.array([[0.5, 0.5]]), abs=1e-3)
    assert (model.class_weight, list(model.classes_)) == ("balanced", ["common", "rare"])


def test_lightgbm_regroups_when_its_port_is_taken(cluster, tmp_path):
    from roost.adapters._boosting import train_on_gang
    from roost.adapters.lightgbm import _fit

    def fit(member, share, **arguments):
        with socket.socket() as squatter:
            if member.rank == 1 and not (tmp_path / "taken").exists():
                squatter.bind(("", int(member.spare_addresses[1].rpartition(":")[2])))
                (tmp_path / "taken").touch()
            return _fit(member, share, **arguments)

    model = roost.lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).to_local()
    arguments = {"model": model, "more": {}}
    model = train_on_gang(fit, X, {"y": y}, arguments, members=2, client=None, options=None)
    assert (tmp_path / "taken").exists()
    assert model.booster_.num_trees() == 3


def test_each_member_asks_xgboost_for_its_own_gpu(make_hosts):
    def device_of(member):
        from roost.adapters.xgboost import _own_device

        return [_own_device(member, {"device": each}) for each in ("cuda", "cuda:1", "cpu")]

    hosts = make_hosts()
    hosts.add_nanny("a", workers=2, CUDA_VISIBLE_DEVICES="4,5,6,7")
    with roost.Client(hosts.file) as client:
        assert client.options(gpus=2).gang(device_of, size=2).result() == [
            [{}, {}, {}],
            [{"device": "cuda:2"}, {"device": "cuda:3"}, {}],
        ]
