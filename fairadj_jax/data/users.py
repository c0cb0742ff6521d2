"""The records of user profiling, and the split of its users."""

import dataclasses
from collections.abc import Iterable, Mapping

import numpy as np
from scipy import sparse

from fairadj_jax.errors import InputError

UNKNOWN_LABEL = -1
FRIENDS = "edges"


@dataclasses.dataclass(frozen=True, eq=False)
class Behaviour:
    """All that a model may see. A value of a profile field, such as `dorm=7`, is an item too.

    Attributes:
        relations: for each kind of interaction, a boolean [users, items] matrix.
        friends: boolean [users, users], symmetric and without self-loops.
        attributes: [items, m] positions in `values`. The first attribute is the item's category.
        values: [V] each attribute value, as `column=value`.
        vectors: [V, D] frozen vectors of those values, if the user gave any.
        field_relations: the relations that come from profile fields.
    """

    relations: Mapping[str, sparse.csr_array]
    friends: sparse.csr_array
    attributes: np.ndarray
    values: np.ndarray
    vectors: np.ndarray | None = None
    field_relations: tuple[str, ...] = ()

    @property
    def num_users(self) -> int:
        return self.friends.shape[0]

    def items_of(self, relations: Iterable[str]) -> sparse.csr_array:
        """Boolean [users, items]: whether any of these relations joins them."""
        empty = sparse.csr_array((self.num_users, len(self.attributes)), dtype=bool)
        return sum((self.relations[name] for name in relations), empty)

    def values_of_users(self, num_attributes: int | None = None) -> sparse.csr_array:
        """Boolean [users, V]: whether any of a user's items has the value among its first attributes."""
        codes = self.attributes[:, :num_attributes]
        pairs = np.stack([np.repeat(np.arange(len(codes)), codes.shape[1]), codes.ravel()], axis=1)
        held = self.items_of(self.relations) @ incidence(pairs, (len(codes), len(self.values)))
        held.sort_indices()
        return held


@dataclasses.dataclass(frozen=True, eq=False)
class Users:
    """Attributes:
    labels: [N] positions in `class_names`, or -1. Of two classes, the second is the positive one.
    groups: [N] positions in `group_names`, or -1.
    proxies: the profile fields that give the group away.
    """

    name: str
    ids: np.ndarray
    behaviour: Behaviour
    labels: np.ndarray
    class_names: tuple[str, ...]
    groups: np.ndarray
    group_names: tuple[str, ...]
    proxies: tuple[str, ...] = ()
    input_hashes: Mapping[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, eq=False)
class Supervision:
    """The labels that training may see: [N] each, -1 for every user outside that part."""

    train: np.ndarray
    validation: np.ndarray
    num_classes: int

    def labels_of(self, part: str) -> np.ndarray:
        """[N] the labels of the `validation` users, or of all the `labelled` ones."""
        return self.validation if part == "validation" else np.maximum(self.train, self.validation)

    def class_counts(self) -> np.ndarray:
        return np.bincount(self.train[self.train != UNKNOWN_LABEL], minlength=self.num_classes)

    def class_weights(self, kind: str) -> np.ndarray:
        """[C] ones, or for `balanced` N/(C·N_c) among the training users."""
        counts = self.class_counts()
        balanced = counts.sum() / (self.num_classes * np.maximum(counts, 1))
        return balanced if kind == "balanced" else np.ones(self.num_classes)


def incidence(pairs: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """[P, 2] pairs as a boolean matrix with sorted rows, in which a repeated pair counts once."""
    return sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.astype(np.int32).T)), shape)


def split_users(
    users: Users,
    test_fraction: float,
    validation_fraction: float,
    seed: int,
    index: int,
    tuning: bool = False,
) -> tuple[Supervision, np.ndarray]:
    """Split number `index`: what training sees, and the positions of the users to score.

    When `tuning`, the test users are set aside and as many training users are scored in their place.
    The validation users would not do, since stopping and debiasing are fitted on them.
    """
    labelled = np.flatnonzero(users.labels != UNKNOWN_LABEL)
    num_test, num_validation = (
        round(share * len(labelled)) for share in (test_fraction, validation_fraction)
    )
    order = np.random.default_rng([seed, index]).permutation(labelled)
    test, validation, train = np.split(order, [num_test, num_test + num_validation])
    if tuning:
        test, train = np.split(train, [num_test])
    if not (len(test) and len(validation) and len(np.unique(users.labels[train])) > 1):
        raise InputError(
            f"Too few labelled users to split: of {len(labelled):,}, {len(test):,} would be tested on, "
            f"{len(validation):,} validated on and {len(train):,} trained on, among whom two classes are "
            "needed. Change data.test_fraction and data.validation_fraction."
        )

    def only(part: np.ndarray) -> np.ndarray:
        labels = np.full_like(users.labels, UNKNOWN_LABEL)
        labels[part] = users.labels[part]
        return labels

    return Supervision(only(train), only(validation), len(users.class_names)), np.sort(test)
