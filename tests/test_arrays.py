"""An array's columns are named by position, also after some have been chosen."""

import numpy as np
import pytest
from kit import frame
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from jupyter_stack import Stack, StackError, load

X, y = np.hsplit(frame(0).to_numpy(), [5])
y = y.ravel()


@pytest.mark.parametrize(
    ("options", "used"),
    [({"features": [4, 3, 2, 1, 0]}, [4, 3, 2, 1, 0]), ({"features": [3, 0]}, [3, 0]), ({"drop": [1]}, [0, 2, 3, 4])],
)
def test_new_rows_are_read_in_the_chosen_columns_through_every_interface(options, used, tmp_path):
    stack = Stack(X, y, test=(X, y), meta="average", **options).add(linear=LinearRegression())
    expected = LinearRegression().fit(X[:, used], y).predict(X[:, used])
    assert stack.leaderboard.test_rmse["ensemble"] == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)))
    saved = [load(stack.save(tmp_path / name)) for name in ("model.stack", "model.onnx")]
    for model in (stack, stack.refit_model("linear"), stack.model, clone(stack.model).fit(X, y), *saved):
        for rows in (slice(None), slice(1)):
            np.testing.assert_allclose(model.predict(X[rows]), expected[rows], atol=1e-2)


def test_just_the_features_will_do_unless_their_order_is_in_doubt():
    stack = Stack(np.column_stack([y, X]), target=0).add(linear=LinearRegression())
    np.testing.assert_array_equal(stack.predict(X), stack.predict(np.column_stack([0 * y, X])))
    with pytest.raises(StackError, match="2 columns, but training had 6"):
        stack.set(features=[3, 1]).predict(X[:, :2])
