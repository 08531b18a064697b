"""LightGBM trained by a gang: `train`, `LGBMClassifier` and `LGBMRegressor`."""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest import mock

import lightgbm
import numpy as np

from roost.adapters._boosting import (
    Share,
    as_class,
    lost_a_peer,
    own_gpu,
    per_set,
    pooled_sample,
    threads,
    train_on_gang,
    whole_sets,
)
from roost.adapters._boosting_limits import lightgbm_fault
from roost.client import Client
from roost.gangs import Member

__all__ = ["LGBMClassifier", "LGBMRegressor", "train"]

M = TypeVar("M", bound="_OnGang")

# LightGBM's network parameters, each with its aliases.
_NETWORK = {
    *("machines", "workers", "nodes", "num_machines", "num_machine"),
    *("local_listen_port", "local_port", "port"),
    *("machine_list_filename", "machine_list_file", "machine_list", "mlist"),
}
_LEARNER = {"tree_learner", "tree", "tree_type", "tree_learner_type"}
_THREADS = {"num_threads", "num_thread", "nthread", "nthreads", "n_jobs"}
# Of several that are given, LightGBM reads the one that comes first here.
_SAMPLE_ROWS = ("bin_construct_sample_cnt", "subsample_for_bin")
_SAMPLE_SEED = ("data_random_seed", "data_seed", "seed", "random_seed", "random_state")
_LEAF_ROWS = (
    *("min_data_in_leaf", "min_data", "min_samples_leaf"),
    *("min_child_samples", "min_data_per_leaf"),
)

_SHARING_ROWS = {"data", "data_parallel", "voting", "voting_parallel"}
_ALONE = {"machines": "", "num_machines": 1, "local_listen_port": 12400, "num_threads": 0}


def _check(params: Mapping[str, Any]) -> None:
    for name, value in params.items():
        if name in _NETWORK:
            raise ValueError(f"leave out {name}: Roost sets LightGBM's network; use members=")
        if name in _LEARNER and value not in _SHARING_ROWS:
            raise ValueError(f"{name}={value!r} needs every row on every member; use 'data'")


@contextmanager
def _network(member: Member, params: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Give the parameters to add to `params` on this member."""
    added: dict[str, Any] = {}
    if all(params.get(name) is None for name in _THREADS):
        added["num_threads"] = threads()
    on_gpu = "gpu" in (params.get("device"), params.get("device_type"))
    if on_gpu and member.local_rank > 0:
        added["gpu_device_id"] = own_gpu(member, max(int(params.get("gpu_device_id") or 0), 0))
    if member.size > 1:
        added["machines"] = ",".join(member.spare_addresses)
        added["num_machines"] = member.size
        added["local_listen_port"] = int(member.spare_addresses[member.rank].rpartition(":")[2])
        if not _LEARNER & params.keys():
            added["tree_learner"] = "data"
    try:
        yield added
    except lightgbm.basic.LightGBMError as error:
        if "Binding port" in str(error):
            member.regroup()
        if str(error).startswith("Socket"):
            lost_a_peer(error)
        raise


def _integer(params: Mapping[str, Any], names: Sequence[str], default: int) -> int:
    return int(next((params[name] for name in names if params.get(name) is not None), default))


def _share_bins(
    member: Member, own_rows: int, params: Mapping[str, Any], train_set: lightgbm.Dataset
) -> None:
    """Make `train_set` use the bins of a sample of all members' rows.

    Call it before the network is up: from then on, LightGBM finds each feature's bins from the
    rows of only one member.
    """
    most = _integer(params, _SAMPLE_ROWS, 200_000)
    if most < 1:
        raise ValueError(f"bin_construct_sample_cnt must be at least 1, not {most}")
    seed = _integer(params, _SAMPLE_SEED, 1)
    sample, total = pooled_sample(member, train_set.data, most, seed, own_rows)
    settings = {
        name: value
        for name, value in params.items()
        if name not in _LEAF_ROWS and not callable(value)
    }
    # LightGBM drops a feature that cannot fill a leaf, and would take the sample for all the rows.
    settings["min_data_in_leaf"] = _integer(params, _LEAF_ROWS, 20) * sample.shape[0] // total
    reference = lightgbm.Dataset(
        sample,
        feature_name=train_set.feature_name,
        categorical_feature=train_set.categorical_feature,
        params=settings,
    )
    train_set.set_reference(reference)  # First, or it copies the names that `construct` makes up.
    reference.construct()


def _boost(
    member: Member, own_rows: int, params: dict[str, Any], train_set: lightgbm.Dataset, **more: Any
) -> lightgbm.Booster:
    """`lightgbm.train` on a member. Rows after the first `own_rows` only stand in for classes."""
    if member.size > 1:
        _share_bins(member, own_rows, params, train_set)
    member.barrier()  # LightGBM backs off from a peer that does not listen yet.
    return lightgbm.train(params, train_set, **more)


def _detach(booster: lightgbm.Booster, added: Mapping[str, Any]) -> None:
    """Remove the gang's network settings from a model, or `refit` would wait for its members."""
    booster.free_network()
    text, marker, settings = booster.model_to_string(num_iteration=-1).rpartition("\nparameters:\n")
    for name, value in {**_ALONE, "tree_learner": "serial"}.items():
        if name in added:
            booster.params.pop(name, None)
            settings = re.sub(rf"(?m)^\[{name}: .*\]$", f"[{name}: {value}]", settings)
    booster.model_from_string(text + marker + settings)


def _train(
    member: Member,
    share: Share,
    *,
    params: dict[str, Any],
    eval_set: Any,
    eval_sample_weight: Any,
    dataset: dict[str, Any],
    callbacks: list[Any],
    more: dict[str, Any],
) -> tuple[lightgbm.Booster, dict[str, Any]]:
    columns, sets = share.columns, whole_sets(eval_set)
    rows = lightgbm.Dataset(
        share.features,
        columns["y"],
        weight=columns.get("sample_weight"),
        init_score=columns.get("init_score"),
        **dataset,
    )
    weights = per_set(eval_sample_weight, sets, "eval_sample_weight")
    valid = [rows.create_valid(*pair, weight=w) for pair, w in zip(sets, weights, strict=True)]
    history: dict[str, Any] = {}
    callbacks = [*callbacks, lightgbm.record_evaluation(history)]
    with _network(member, params) as added:
        booster = _boost(
            member,
            len(columns["y"]),
            {**params, **added},
            rows,
            valid_sets=valid or None,
            callbacks=callbacks,
            **more,
        )
    _detach(booster, added)
    return booster, history


def train(
    params: Mapping[str, Any],
    X: Any,  # noqa: N803
    y: Any,
    num_boost_round: int = 100,
    *,
    sample_weight: Any = None,
    init_score: Any = None,
    eval_set: Sequence[tuple[Any, Any]] | None = None,
    eval_sample_weight: Sequence[Any] | None = None,
    eval_names: Sequence[str] | None = None,
    evals_result: dict[str, Any] | None = None,
    feature_name: Any = "auto",
    categorical_feature: Any = "auto",
    callbacks: Sequence[Callable[..., Any]] = (),
    members: int | None = None,
    client: Client | None = None,
    options: Mapping[str, Any] | None = None,
    **more: Any,
) -> lightgbm.Booster:
    """Train on a gang of `members`, each under `options`. `more` goes to `lightgbm.train`.

    Data is an array, a future, a list of either, or a Dask collection.
    """
    _check(params)
    arguments = {
        "params": dict(params),
        "eval_set": eval_set,
        "eval_sample_weight": eval_sample_weight,
        "dataset": {"feature_name": feature_name, "categorical_feature": categorical_feature},
        "callbacks": list(callbacks or ()),
        "more": {"num_boost_round": num_boost_round, "valid_names": eval_names, **more},
    }
    columns = {"y": y, "sample_weight": sample_weight, "init_score": init_score}
    booster: lightgbm.Booster
    booster, history = train_on_gang(
        _train,
        X,
        columns,
        arguments,
        members=members,
        client=client,
        options=options,
        undistributed=lightgbm_fault(params),
    )
    if evals_result is not None:
        evals_result.update(history)
    return booster


def _weigh_classes(share: Share, class_weight: Any) -> None:
    from sklearn.utils.class_weight import compute_class_weight  # `train` needs no scikit-learn.

    labels = share.all_labels.ravel()
    classes = np.unique(labels)
    weights = compute_class_weight(class_weight, classes=classes, y=labels)
    own = weights[np.searchsorted(classes, share.columns["y"].ravel())]
    share.columns["sample_weight"] = own * share.columns.get("sample_weight", 1)


def _fit(member: Member, share: Share, *, model: Any, more: dict[str, Any]) -> Any:
    class_weight = model.class_weight
    boost = functools.partial(_boost, member, len(share.columns["y"]))
    if isinstance(model, lightgbm.LGBMClassifier):
        if class_weight is not None:  # "balanced" is about all the rows, not this member's.
            _weigh_classes(share, class_weight)
            model.class_weight = model._class_weight = None
        share = share.with_every_class(member)
    if sets := whole_sets(more.pop("eval_set", None)):
        more["eval_set"] = sets
        for name in more.keys() & {"eval_sample_weight", "eval_init_score"}:
            more[name] = per_set(more[name], sets, name)
    with (
        _network(member, model.get_params()) as added,
        # `fit` makes its own Dataset and takes no reference for it. No other task runs here.
        mock.patch.object(lightgbm.sklearn, "train", boost),
        warnings.catch_warnings(),
    ):
        # Its successor, eval_X, is not in every release.
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        model.set_params(**added).fit(share.features, **share.columns, **more)
    _detach(model.booster_, added)
    for name in added:
        del model._other_params[name], vars(model)[name]
    model.class_weight = class_weight
    return model


class _OnGang:
    _plain: type

    def fit(
        self: M,
        X: Any,  # noqa: N803
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        *,
        members: int | None = None,
        client: Client | None = None,
        options: Mapping[str, Any] | None = None,
        **more: Any,
    ) -> M:
        """Fit on a gang, with data as for `train`. `more` goes to LightGBM's own `fit`."""
        model = self.to_local()
        _check(model.get_params())
        if "eval_X" in more:
            several = isinstance(more["eval_X"], tuple)
            features, labels = more.pop("eval_X"), more.pop("eval_y")
            more["eval_set"] = (
                list(zip(features, labels, strict=True)) if several else [(features, labels)]
            )
        columns = {"y": y, "sample_weight": sample_weight, "init_score": init_score}
        arguments = {"model": model, "more": more}
        fitted = train_on_gang(
            _fit,
            X,
            columns,
            arguments,
            members=members,
            client=client,
            options=options,
            undistributed=lightgbm_fault(model.get_params()),
        )
        vars(self).update(vars(fitted))
        return self

    def to_local(self) -> Any:
        """The same model as LightGBM's own class, which loads where Roost is not installed."""
        return as_class(self, self._plain)


class LGBMClassifier(_OnGang, lightgbm.LGBMClassifier):  # type: ignore[misc]
    """LightGBM's classifier, fitted by a gang."""

    _plain = lightgbm.LGBMClassifier


class LGBMRegressor(_OnGang, lightgbm.LGBMRegressor):  # type: ignore[misc]
    """LightGBM's regressor, fitted by a gang."""

    _plain = lightgbm.LGBMRegressor
