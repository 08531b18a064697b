"""XGBoost trained by a gang: `train`, `XGBClassifier` and `XGBRegressor`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import xgboost
from xgboost import collective
from xgboost.tracker import RabitTracker

from roost.adapters._boosting import (
    Share,
    as_class,
    lost_a_peer,
    own_gpu,
    per_set,
    train_on_gang,
    whole_sets,
)
from roost.adapters._boosting_limits import xgboost_fault
from roost.client import Client
from roost.future import Future
from roost.gangs import Member

__all__ = ["XGBClassifier", "XGBRegressor", "train"]

M = TypeVar("M", bound="_OnGang")


@contextmanager
def _communicator(member: Member) -> Iterator[None]:
    """Join the members through XGBoost's tracker, which rank 0 runs."""
    if member.size == 1:
        yield
        return
    tracker = None
    if member.rank == 0:
        host = member.addresses[0].rpartition(":")[0].strip("[]")
        tracker = RabitTracker(n_workers=member.size, host_ip=host, sortby="task")
        tracker.start()
    settings = member.broadcast(tracker and tracker.worker_args(), 0)
    collective.init(**settings, dmlc_task_id=f"{member.rank:06}")  # Ranks follow ids as text.
    try:
        yield
        collective.finalize()
    except xgboost.core.XGBoostError as error:
        if "/collective/result.cc" in str(error):  # Where its failures to communicate are raised.
            lost_a_peer(error)
        raise
    if tracker is not None:
        tracker.wait_for()
        tracker.free()


def _own_device(member: Member, params: Mapping[str, Any]) -> dict[str, str]:
    """Give the parameter that makes `cuda` or `cuda:N` mean one of this member's own GPUs."""
    kind, _, index = str(params.get("device")).partition(":")
    if kind not in ("cuda", "gpu") or member.local_rank == 0:
        return {}
    return {"device": f"{kind}:{own_gpu(member, int(index or 0))}"}


def _undistributed(params: Mapping[str, Any], earlier: Any) -> str | None:
    """Name a setting that works only in one process, also if the model `earlier` brings it."""
    given = {name: value for name, value in params.items() if value is not None}
    if isinstance(earlier, Future):
        earlier = earlier.result()
    if isinstance(earlier, xgboost.XGBModel):
        earlier = earlier.get_booster()
    if earlier is None:
        return xgboost_fault(given)
    learner = json.loads(xgboost.Booster(model_file=earlier).save_config())["learner"]
    kept = {"booster": learner["gradient_booster"]["name"]}
    if "objective" not in given:
        kept["objective"] = learner["objective"]["name"]
    return xgboost_fault(given) or xgboost_fault(kept)


def _train(
    member: Member,
    share: Share,
    *,
    params: dict[str, Any],
    eval_set: Any,
    eval_sample_weight: Any,
    eval_names: Any,
    dmatrix: dict[str, Any],
    more: dict[str, Any],
) -> tuple[xgboost.Booster, dict[str, Any]]:
    columns, sets = share.columns, whole_sets(eval_set)
    weights = per_set(eval_sample_weight, sets, "eval_sample_weight")
    names = eval_names or [f"validation_{index}" for index in range(len(sets))]
    history: dict[str, Any] = {}
    with _communicator(member):
        rows = xgboost.DMatrix(
            share.features,
            columns["y"],
            weight=columns.get("sample_weight"),
            base_margin=columns.get("base_margin"),
            **dmatrix,
        )
        evals = [
            (xgboost.DMatrix(*pair, weight=weight, **dmatrix), name)
            for pair, weight, name in zip(sets, weights, names, strict=True)
        ]
        params = params | _own_device(member, params)
        booster = xgboost.train(params, rows, evals=evals, evals_result=history, **more)
    return booster, history


def train(
    params: Mapping[str, Any],
    X: Any,  # noqa: N803
    y: Any,
    num_boost_round: int = 10,
    *,
    sample_weight: Any = None,
    base_margin: Any = None,
    eval_set: Sequence[tuple[Any, Any]] | None = None,
    eval_sample_weight: Sequence[Any] | None = None,
    eval_names: Sequence[str] | None = None,
    evals_result: dict[str, Any] | None = None,
    dmatrix: Mapping[str, Any] | None = None,
    members: int | None = None,
    client: Client | None = None,
    options: Mapping[str, Any] | None = None,
    **more: Any,
) -> xgboost.Booster:
    """Train on a gang of `members`, each under `options`. `more` goes to `xgboost.train`.

    Data is an array, a future, a list of either, or a Dask collection. `dmatrix` holds keywords
    of `xgboost.DMatrix`, such as `missing` and `enable_categorical`.
    """
    arguments = {
        "params": dict(params),
        "eval_set": eval_set,
        "eval_sample_weight": eval_sample_weight,
        "eval_names": eval_names,
        "dmatrix": dict(dmatrix or {}),
        "more": {"num_boost_round": num_boost_round, **more},
    }
    columns = {"y": y, "sample_weight": sample_weight, "base_margin": base_margin}
    booster: xgboost.Booster
    booster, history = train_on_gang(
        _train,
        X,
        columns,
        arguments,
        members=members,
        client=client,
        options=options,
        undistributed=_undistributed(dict(params) | dict(dmatrix or {}), more.get("xgb_model")),
    )
    if evals_result is not None:
        evals_result.update(history)
    return booster


def _fit(member: Member, share: Share, *, model: Any, more: dict[str, Any]) -> Any:
    if isinstance(model, xgboost.XGBClassifier):
        share = share.with_every_class(member)
    if sets := whole_sets(more.pop("eval_set", None)):
        more["eval_set"] = sets
        for name in more.keys() & {"sample_weight_eval_set", "base_margin_eval_set"}:
            more[name] = per_set(more[name], sets, name)
    model.set_params(**_own_device(member, model.get_params()))
    with _communicator(member):
        return model.fit(share.features, **share.columns, **more)


class _OnGang:
    _plain: type

    def fit(
        self: M,
        X: Any,  # noqa: N803
        y: Any,
        *,
        sample_weight: Any = None,
        base_margin: Any = None,
        members: int | None = None,
        client: Client | None = None,
        options: Mapping[str, Any] | None = None,
        **more: Any,
    ) -> M:
        """Fit on a gang, with data as for `train`. `more` goes to XGBoost's own `fit`."""
        columns = {"y": y, "sample_weight": sample_weight, "base_margin": base_margin}
        model = self.to_local()
        arguments = {"model": model, "more": more}
        fitted = train_on_gang(
            _fit,
            X,
            columns,
            arguments,
            members=members,
            client=client,
            options=options,
            undistributed=_undistributed(model.get_params(), more.get("xgb_model")),
        )
        vars(self).update(vars(fitted))
        return self

    def to_local(self) -> Any:
        """The same model as XGBoost's own class, which loads where Roost is not installed."""
        return as_class(self, self._plain)


class XGBClassifier(_OnGang, xgboost.XGBClassifier):  # type: ignore[misc]
    """XGBoost's classifier, fitted by a gang."""

    _plain = xgboost.XGBClassifier


class XGBRegressor(_OnGang, xgboost.XGBRegressor):  # type: ignore[misc]
    """XGBoost's regressor, fitted by a gang."""

    _plain = xgboost.XGBRegressor
