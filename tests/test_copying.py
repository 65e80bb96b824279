"""A copy has the arguments that the user gave, and nothing learned from other rows."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from kit import frame, modulo
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor, VotingRegressor
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from xgboost import XGBRegressor

from jupyter_stack import Stack, StackError

X = frame(0, rows=90)
y = X.pop("y").to_numpy()


class Wraps:
    def predict(self, X):
        return self.model.predict(X)


class OtherName(Wraps, RegressorMixin, BaseEstimator):
    def __init__(self, depth=5):
        self.max_depth = depth

    def fit(self, X, y):
        self.model = DecisionTreeRegressor(max_depth=self.max_depth, random_state=0).fit(X, y)
        return self


class Keywords(Wraps, RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0, **more):
        self.alpha, self.more = alpha, more

    def fit(self, X, y):
        self.model = Ridge(self.alpha, **self.more).fit(X, y)
        return self


class Doubles(Keywords):
    def __init__(self, alpha=1.0):
        self.alpha, self.more = 2 * alpha, {}


class BuiltAtOnce(Wraps, RegressorMixin, BaseEstimator):
    def __init__(self, trees=50):
        self.model = RandomForestRegressor(trees, warm_start=True, random_state=0)

    def fit(self, X, y):
        self.model.fit(X, y)
        return self


class Boosts(Wraps):
    booster = None

    def fit(self, X, y):
        self.model = XGBRegressor(n_estimators=5).fit(X, y, xgb_model=self.booster)
        self.booster = self.model.get_booster()
        return self


class Hoards(Wraps):
    def __init__(self, k):
        self.neighbours = k
        self.rows = []
        self.labels = {}

    def fit(self, X, y):
        self.remember(X, y)
        self.model = KNeighborsRegressor(self.neighbours).fit(np.vstack(self.rows), np.hstack([*self.labels.values()]))
        return self

    def remember(self, X, y):
        self.rows.append(np.asarray(X))
        self.labels[len(self.rows)] = y

    def predict(self, X):
        return self.model.predict(np.asarray(X))


class Layer:
    def __init__(self):
        self.weights = np.zeros(5)

    def step(self, X, y, rate):
        self.weights += rate * X.T @ (y - X @ self.weights) / len(y)


class Network:
    def __init__(self, rate=0.1):
        self.rate = rate
        self.layer = Layer()

    def fit(self, X, y):
        self.layer.step(np.asarray(X), y, self.rate)
        return self

    def predict(self, X):
        return np.asarray(X) @ self.layer.weights


class Descends:
    def __init__(self, rate=0.1):
        self.rate = rate
        self.weights = np.zeros(5)

    def fit(self, X, y):
        self.weights += self.rate * np.asarray(X).T @ y / len(y)
        return self

    def predict(self, X):
        return np.asarray(X) @ self.weights


@dataclass
class Online(Wraps):
    model: object = field(default_factory=lambda: SGDRegressor(random_state=0))

    def fit(self, X, y):
        self.model.partial_fit(X, y)
        return self


class Scales(TransformerMixin, BaseEstimator):
    factor = 1

    def fit(self, X, y=None):
        self.mean_ = X.mean()
        return self

    def transform(self, X):
        return (X - self.mean_) * self.factor


class Closes:
    def __init__(self):
        self.model = DecisionTreeRegressor(random_state=0)
        self.ask = lambda X: self.model.predict(X)
        self.answer = self.pass_on

    def fit(self, X, y):
        self.model.fit(X, y)
        self.rows = len(y)
        return self

    def pass_on(self, X):
        return self.ask(X)

    def predict(self, X):
        return self.answer(X)


class Slotted:
    __slots__ = ("generator", "seed", "seen")

    def __init__(self, seed):
        self.seed = seed
        self.generator = np.random.default_rng(seed)
        self.seen = {}

    def fit(self, X, y):
        self.seen.update(zip(X.a, y, strict=True))
        self.seen[None] = self.generator.random()
        return self

    def predict(self, X):
        return np.array([self.seen.get(key, self.seen[None]) for key in X.a])


def set_later():
    step = Scales()
    step.factor = 0.01
    return make_pipeline(step, Ridge())


MAKERS = {
    "an argument under another name": lambda: OtherName(1),
    "keyword arguments": lambda: Keywords(500, fit_intercept=False),
    "an argument that the constructor changes": lambda: Doubles(100),
    "an estimator that the constructor builds": lambda: BuiltAtOnce(3),
    "a booster that goes on": Boosts,
    "rows that pile up": lambda: Hoards(1),
    "a network that is trained in place": lambda: Network(0.5),
    "an array that is trained in place": lambda: Descends(0.5),
    "a dataclass": Online,
    "a closure and a method of its own": Closes,
    "slots and a generator": lambda: Slotted(3),
    "an attribute that is set afterwards": set_later,
}


@pytest.mark.parametrize("was_fitted", [False, True])
@pytest.mark.parametrize("case", MAKERS)
def test_a_class_of_the_users_gives_what_a_new_one_gives_on_each_fold(case, was_fitted):
    make, expected = MAKERS[case], np.zeros(len(y))
    for train, holdout in modulo(len(y), 2):
        expected[holdout] = make().fit(X.iloc[train], y[train]).predict(X.iloc[holdout])
    learner = make().fit(X, y) if was_fitted else make()
    before = learner.predict(X) if was_fitted else None
    stack = Stack(X, y, folds=modulo(len(y), 2)).add(m=learner)
    np.testing.assert_allclose(stack.level_one.m, expected, rtol=1e-5)
    if was_fitted:
        np.testing.assert_array_equal(learner.predict(X), before)


def test_a_fitted_one_that_cannot_be_reset_says_how_to_write_the_class():
    class Unrecoverable(Network):
        def __init__(self, speed):
            super().__init__(speed / 10)

        def fit(self, X, y):
            self.is_trained = True
            return super().fit(X, y)

    assert Stack(X, y).add(m=Unrecoverable(5)).leaderboard.r2["m"] > 0.5
    with pytest.raises(StackError, match=r"'m'.*been fitted.*'layer'.*only stores each argument"):
        Stack(X, y).add(m=Unrecoverable(5).fit(X, y))


class GoesOn:
    def __init__(self, booster=None):
        self.booster = booster

    def fit(self, X, y):
        self.booster = XGBRegressor(n_estimators=3).fit(X, y, xgb_model=self.booster).get_booster()
        return self

    def predict(self, X):
        return self.booster.inplace_predict(X)


@dataclass
class Memorises:
    seen: dict = field(default_factory=dict)

    def fit(self, X, y):
        self.seen.update(zip(X.a, y, strict=True))
        return self

    def predict(self, X):
        return X.a.map(self.seen).fillna(0)


@pytest.mark.parametrize("kind", [GoesOn, Memorises])
def test_one_whose_argument_fitting_has_filled_is_refused(kind):
    assert Stack(X, y, folds=2).add(m=kind()).leaderboard.r2["m"] < 0.9
    with pytest.raises(StackError, match="`fit` leaves those alone"):
        Stack(X, y, folds=2).add(m=kind().fit(X, y))


def test_a_plain_class_gets_the_seed_that_it_has_an_argument_for():
    class Guesses:
        def __init__(self, seed=None):
            self.seed = seed

        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.full(len(X), np.random.default_rng(self.seed).random())

    assert set(Stack(X, y, seed=3).add(m=Guesses()).level_one.m) == {np.random.default_rng(3).random()}


class Bag(RegressorMixin, BaseEstimator):
    def __init__(self, base):
        self.base = base

    def fit(self, X, y):
        self.estimators_ = [clone(self.base).fit(X, y) for _ in range(3)]
        return self

    def predict(self, X):
        return np.mean([one.predict(X) for one in self.estimators_], axis=0)


SAME = ExtraTreeRegressor(max_depth=3)


@pytest.mark.parametrize(
    "bag",
    [
        VotingRegressor([(name, SAME) for name in "abc"]),
        VotingRegressor([(name, XGBRegressor(n_estimators=2, subsample=0.5)) for name in "abc"]),
        Bag(SAME),
    ],
    ids=["voting", "boosters", "own"],
)
def test_unseeded_parts_differ_from_each_other_and_not_from_run_to_run(bag):
    runs = []
    for seed in (0, 0, 1):
        stack = Stack(X, y, folds=2, seed=seed).add(bag=bag)
        runs.append([tuple(one.predict(X)) for one in stack.refit_model("bag").estimators_])
        stack._state.runtime.store.clear()
    assert len(set(runs[0])) == 3
    assert runs[0] == runs[1] != runs[2]


def test_a_lone_unseeded_learner_gets_the_stacks_seed_and_a_family_of_twins_differs():
    stack = Stack(X, y, seed=4).add(one=ExtraTreesRegressor(2), twin=[ExtraTreesRegressor(2) for _ in range(3)])
    plain = ExtraTreesRegressor(2, random_state=4).fit(X, y)
    np.testing.assert_allclose(stack.predict(X + 1, "one"), plain.predict(X + 1))
    assert len(stack.level_one.filter(like="twin").T.drop_duplicates()) == 3
