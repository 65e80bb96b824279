"""The metalearner that the options ask for, as one more learner."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.engine.learner import Learner, declare
from jupyter_stack.ensemble.metalearners import METALEARNERS, Setting, combiner
from jupyter_stack.ensemble.metrics import Metric
from jupyter_stack.errors import StackError, listing, unknown
from jupyter_stack.fitting.declaration import Entry
from jupyter_stack.fitting.plans import Plan
from jupyter_stack.learners.anatomy import params_of, parts, spine
from jupyter_stack.learners.libraries import comes_from
from jupyter_stack.learners.objectives import Objective, common_objective, objective_of
from jupyter_stack.options import Options


@dataclass(frozen=True)
class Meta:
    name: str
    about: str
    learner: Learner
    flexible: bool

    @property
    def is_combiner(self) -> bool:
        """Then a weight of zero means that a learner is not read at all."""
        return comes_from(self.learner.estimator, "jupyter_stack.ensemble")

    @property
    def takes_copies(self) -> bool:
        """Whether it can learn from several copies of a row: it neither memorises rows nor splits them."""
        splits = any({"cv", "early_stopping"} & params_of(part).keys() for part in parts(self.learner.estimator))
        return not self.flexible and not splits


_objectives: WeakKeyDictionary[Learner, Objective | None] = WeakKeyDictionary()


def objective_for(top: list[Entry]) -> Objective:
    """What the default metalearner aims at, in regression."""
    for entry in top:
        if entry.learner and entry.learner not in _objectives:
            _objectives[entry.learner] = objective_of(entry.learner.estimator)
    common = common_objective(_objectives[entry.learner] if entry.learner else None for entry in top)
    # A wild value reaches only the learners that read its column.
    return replace(common, linear=common.linear and len({entry.use for entry in top}) == 1)


def choose_meta(options: Options, top: list[Entry], data: Dataset, plan: Plan, metric: Metric) -> Meta:
    meta, target, names = options.meta, data.target, [entry.name for entry in top]
    if isinstance(meta, Learner):
        last = spine(meta.estimator)[-1]
        return Meta(type(last).__name__, "your own estimator", meta, not comes_from(last, "sklearn.linear_model"))
    threshold = options.threshold if isinstance(options.threshold, float) else 0.5
    objective = Objective() if target.n_classes else objective_for(top)
    setting = Setting(len(top), len(plan.rows), target.without_rows(), metric, threshold, objective)
    if isinstance(meta, dict):
        for name in meta.keys() - set(names):
            raise unknown("top-level learner", name, names, "for the fixed weights in `meta`")
        if not any(meta.values()):
            raise StackError(f"the fixed weights give nothing to any of {listing(names)}. Set `meta` again.")
        weights = tuple(meta.get(name, 0.0) for name in names)
        name, about, flexible, takes_columns = "fixed", "the weights that you gave", False, False
        estimator = combiner("FixedWeights", setting, weights)
    else:
        chosen = METALEARNERS[meta]
        if chosen.classifies_only and not target.n_classes:
            raise StackError(f"--meta {meta} is for classification, and this is regression. Try auto or glm.")
        name, about, flexible, takes_columns = meta, chosen.about, chosen.flexible, chosen.takes_columns
        estimator = chosen.build(setting)
        if meta == "auto" and objective.loss != "squared":
            about += f", for the learners' {objective.title}"
    if options.passthrough is not None and not takes_columns and top[0].level == 1:
        raise StackError(
            f"the {name} metalearner only averages learners, so --passthrough would have no effect. "
            "Use --meta auto, glm or gbm, or `--passthrough none`."
        )
    return Meta(name, about, declare(estimator, "the metalearner"), flexible)
