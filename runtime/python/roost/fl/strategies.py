"""How a round's updates become the next model. Classes and parameters have Flower's names."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from roost import _options
from roost._core import fl as _fl
from roost.errors import InvalidRequest
from roost.fl.apps import Update, fields_of
from roost.fl.tensors import Items, Setting, Tensors, from_items, to_items, to_settings


class Strategy:
    """For one of your own, override `aggregate`. A link gives it valid updates, by node name."""

    #: Set it if `aggregate` works as well on one update that is the weighted mean of all. Secure
    #: aggregation, and noise at the link, give it no more than that.
    uses_only_the_mean = False
    #: The fewest updates that `aggregate` can take. A run's quorum is raised to this.
    updates_min = 1

    @property
    def state(self) -> Tensors:
        """All that it remembers between rounds. The link stores it with each checkpoint."""
        state: Tensors = vars(self).setdefault("_state", {})
        return state

    @state.setter
    def state(self, state: Tensors) -> None:
        vars(self)["_state"] = state

    def aggregate(self, model: Mapping[str, Any], updates: Sequence[Update]) -> Tensors:
        raise NotImplementedError

    def configure(self, config: dict[str, Setting]) -> dict[str, Setting]:
        """Give what the nodes are told this round."""
        return config


class _BuiltIn(Strategy):
    def __init__(self, name: str, buffers: str | Iterable[str] = (), **parameters: float) -> None:
        patterns = [buffers] if isinstance(buffers, str) else list(buffers)
        numbers = {key: float(value) for key, value in parameters.items()}
        self._native = _fl.Strategy(name, numbers, patterns)
        self.updates_min = self._native.updates_min

    @property
    def state(self) -> Tensors:
        """A copy of the optimiser's moments."""
        return from_items(self._native.state)

    @state.setter
    def state(self, state: Tensors) -> None:
        self._native.state = to_items({name: value.copy() for name, value in state.items()})

    def aggregate(self, model: Mapping[str, Any], updates: Sequence[Update]) -> Tensors:
        """Give the next model, the same to the bit in any order of the updates.

        A bad update, or a total weight of zero, raises InvalidRequest and changes nothing.
        """
        fields = [fields_of(each) for each in updates]
        return from_items(self._native.aggregate(to_items(model), fields))

    def configure(self, config: dict[str, Setting]) -> dict[str, Setting]:
        return self._native.configure(to_settings(config))


class FedAvg(_BuiltIn):
    """The mean, weighted by the numbers of examples."""

    def __init__(self) -> None:
        super().__init__("FedAvg")


class FedProx(_BuiltIn):
    """FedAvg, which tells the nodes `proximal-mu` for their loss."""

    def __init__(self, *, proximal_mu: float = 0.0) -> None:
        super().__init__("FedProx", proximal_mu=proximal_mu)


class FedAvgM(_BuiltIn):
    """Momentum on the server. Tensors that match a glob pattern of `buffers` are only averaged."""

    def __init__(
        self,
        *,
        server_learning_rate: float = 1.0,
        server_momentum: float = 0.0,
        buffers: str | Iterable[str] = (),
    ) -> None:
        super().__init__(
            "FedAvgM",
            buffers,
            server_learning_rate=server_learning_rate,
            server_momentum=server_momentum,
        )


class FedAdam(_BuiltIn):
    """Adam on the server."""

    def __init__(
        self,
        *,
        eta: float = 0.1,
        eta_l: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.99,
        tau: float = 1e-3,
        buffers: str | Iterable[str] = (),
    ) -> None:
        super().__init__(
            "FedAdam", buffers, eta=eta, eta_l=eta_l, beta_1=beta_1, beta_2=beta_2, tau=tau
        )


class FedYogi(_BuiltIn):
    """Yogi on the server."""

    def __init__(
        self,
        *,
        eta: float = 0.01,
        eta_l: float = 0.0316,
        beta_1: float = 0.9,
        beta_2: float = 0.99,
        tau: float = 1e-3,
        buffers: str | Iterable[str] = (),
    ) -> None:
        super().__init__(
            "FedYogi", buffers, eta=eta, eta_l=eta_l, beta_1=beta_1, beta_2=beta_2, tau=tau
        )


class FedAdagrad(_BuiltIn):
    """Adagrad on the server."""

    def __init__(
        self,
        *,
        eta: float = 0.1,
        eta_l: float = 0.1,
        tau: float = 1e-3,
        buffers: str | Iterable[str] = (),
    ) -> None:
        super().__init__("FedAdagrad", buffers, eta=eta, eta_l=eta_l, tau=tau)


class FedMedian(_BuiltIn):
    """Each element's median."""

    def __init__(self) -> None:
        super().__init__("FedMedian")


class FedTrimmedAvg(_BuiltIn):
    """Each element's mean, without the share `beta` at either end."""

    def __init__(self, *, beta: float = 0.2) -> None:
        super().__init__("FedTrimmedAvg", beta=beta)


class Krum(_BuiltIn):
    """The update that is closest to its nearest neighbours."""

    def __init__(self, *, num_malicious_nodes: int = 0) -> None:
        super().__init__("Krum", num_malicious_nodes=num_malicious_nodes)


class MultiKrum(_BuiltIn):
    """The weighted mean of the updates that are closest to their nearest neighbours."""

    def __init__(self, *, num_malicious_nodes: int = 0, num_nodes_to_select: int = 1) -> None:
        super().__init__(
            "MultiKrum",
            num_malicious_nodes=num_malicious_nodes,
            num_nodes_to_select=num_nodes_to_select,
        )


class Scaffold(_BuiltIn):
    """FedAvg for nodes whose data differ widely.

    A node adds `context.correction` to its gradients, takes plain SGD steps, and reports the
    metrics `steps` and `learning_rate`.
    """

    def __init__(self) -> None:
        super().__init__("Scaffold")


class Adapter:
    """A strategy of the user's, as the link calls it."""

    def __init__(self, strategy: Strategy) -> None:
        self.name = type(strategy).__name__
        self.uses_only_the_mean = bool(strategy.uses_only_the_mean)
        self.updates_min = _options.count("updates_min", strategy.updates_min)
        self._strategy = strategy
        self._has_configured = False
        #: The state before the last `combine`, if no checkpoint holds it.
        self._unstored: Tensors | None = None

    def combine(self, model: Items, updates: list[Any], state: Items) -> tuple[Items, Items]:
        self._unstored = None if state else copy.deepcopy(self._strategy.state)
        if state:
            self._strategy.state = from_items(state)
        listed = [Update(from_items(items), *rest) for items, *rest in updates]
        combined = self._strategy.aggregate(from_items(model), listed)
        return to_items(combined), to_items(self._strategy.state)

    def undo(self) -> None:
        """Take back a round that failed, which may be tried again with the same object."""
        if self._unstored is not None:
            self._strategy.state = self._unstored

    def configure(self, config: dict[str, Setting], state: Items) -> dict[str, Setting]:
        # A run that resumes is configured before it combines anything.
        if state and not self._has_configured:
            self._strategy.state = {name: each.copy() for name, each in from_items(state).items()}
        self._has_configured = True
        return to_settings(self._strategy.configure(config))


def for_link(strategy: Strategy | None) -> _fl.Strategy | Adapter | None:
    """A built-in strategy runs without Python."""
    if strategy is None:
        return None
    if not isinstance(strategy, Strategy):
        raise InvalidRequest(
            f"the strategy is {strategy!r}, and must be a roost.fl.Strategy object"
        )
    if isinstance(strategy, _BuiltIn) and type(strategy).__module__ == __name__:
        return strategy._native
    return Adapter(strategy)
