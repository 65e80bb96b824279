"""Learners as their libraries' parameter docs describe them, each as code, by the data that it is for."""

TWO_CLASSES = """
LogisticRegression(C=0.1)
LogisticRegression(class_weight="balanced")
LogisticRegression(class_weight={1: 5, 2: 1})
LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
LogisticRegression(l1_ratio=0.5, solver="saga", max_iter=2000, random_state=0)
LogisticRegression(fit_intercept=False, warm_start=True)
SGDClassifier(loss="log_loss", average=True, random_state=0)
SGDClassifier(loss="modified_huber", early_stopping=True, validation_fraction=0.3, random_state=0)
GaussianNB(priors=[0.9, 0.1])
BernoulliNB(binarize=0.5, class_prior=[0.2, 0.8])
LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
QuadraticDiscriminantAnalysis(reg_param=0.2, priors=[0.3, 0.7])
KNeighborsClassifier(7, weights="distance", p=1)
RadiusNeighborsClassifier(1.0, outlier_label=2)
GaussianProcessClassifier(RBF(2.0), optimizer=None)
DummyClassifier(strategy="constant", constant=1)
DecisionTreeClassifier(criterion="entropy", min_samples_leaf=0.05, random_state=0)
DecisionTreeClassifier(monotonic_cst=[1, 0, 0, -1], max_depth=4, random_state=0)
DecisionTreeClassifier(ccp_alpha=0.01, class_weight={1: 1, 2: 3}, random_state=0)
RandomForestClassifier(8, max_samples=40, random_state=0)
RandomForestClassifier(8, max_samples=0.5, class_weight="balanced_subsample", random_state=0)
RandomForestClassifier(30, oob_score=True, n_jobs=2, warm_start=True, random_state=0)
ExtraTreesClassifier(8, max_features=1, bootstrap=True, random_state=np.random.RandomState(1))
GradientBoostingClassifier(loss="exponential", n_estimators=8, subsample=0.7, random_state=0)
GradientBoostingClassifier(n_iter_no_change=2, validation_fraction=0.3, learning_rate=0.5, random_state=0)
GradientBoostingClassifier(n_estimators=5, init=LogisticRegression(), random_state=0)
HistGradientBoostingClassifier(max_iter=20, early_stopping=True, validation_fraction=30, random_state=0)
HistGradientBoostingClassifier(max_iter=8, early_stopping=True, validation_fraction=None, random_state=0)
HistGradientBoostingClassifier(max_iter=8, early_stopping=True, scoring="roc_auc", random_state=0)
HistGradientBoostingClassifier(max_iter=8, monotonic_cst={"a": 1}, class_weight="balanced")
HistGradientBoostingClassifier(max_iter=8, interaction_cst=[[0, 1]], max_bins=16)
AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=5, random_state=0)
BaggingClassifier(LogisticRegression(), 4, max_samples=50, max_features=0.5, random_state=0)
VotingClassifier([("a", GaussianNB()), ("b", LogisticRegression(class_weight={0: 4, 1: 1}))], voting="soft")
VotingClassifier([("a", GaussianNB()), ("b", "drop"), ("c", XGBClassifier(n_estimators=3))], voting="soft")
StackingClassifier([("a", GaussianNB()), ("b", LogisticRegression())], passthrough=True, cv=3)
CalibratedClassifierCV(LinearSVC(), method="isotonic", cv=3)
CalibratedClassifierCV(SVC(kernel="poly"), ensemble=False)
FixedThresholdClassifier(LogisticRegression(), threshold=0.2)
TunedThresholdClassifierCV(LogisticRegression(), cv=3)
MLPClassifier((5,), solver="lbfgs", max_iter=30, random_state=0)
MLPClassifier((5,), early_stopping=True, validation_fraction=0.2, batch_size=32, random_state=0)
GridSearchCV(LogisticRegression(), {"C": [0.01, 1], "class_weight": [None, {1: 3, 2: 1}]}, scoring="neg_log_loss", cv=3)
RandomizedSearchCV(LogisticRegression(), {"C": loguniform(0.01, 10)}, n_iter=3, cv=3, random_state=0)
make_pipeline(SelectKBest(k=2), PolynomialFeatures(2), LogisticRegression())
make_pipeline(PCA(0.8), KNeighborsClassifier())
make_pipeline(KBinsDiscretizer(3, encode="ordinal", strategy="uniform"), CategoricalNB(min_categories=3))
make_pipeline(RFE(LogisticRegression(), n_features_to_select=0.5), GaussianNB())
make_pipeline(Nystroem(n_components=20, random_state=0), LogisticRegression())
make_pipeline(make_column_transformer((StandardScaler(), ["a"]), ("drop", [1]), remainder="passthrough"), GaussianNB())
LGBMClassifier(n_estimators=8, is_unbalance=True, random_state=0)
LGBMClassifier(n_estimators=8, scale_pos_weight=4, class_weight={1: 2, 2: 1}, random_state=0)
LGBMClassifier(n_estimators=8, boosting_type="dart", drop_rate=0.4, random_state=0)
LGBMClassifier(n_estimators=8, boosting_type="rf", subsample=0.6, subsample_freq=1, random_state=0)
LGBMClassifier(n_estimators=14, data_sample_strategy="goss", min_child_samples=5, random_state=0)
LGBMClassifier(n_estimators=8, pos_bagging_fraction=0.5, subsample_freq=1, random_state=0)
LGBMClassifier(n_estimators=8, sigmoid=2.0, boost_from_average=False, random_state=0)
LGBMClassifier(n_estimators=8, objective="cross_entropy", random_state=0)
CatBoostClassifier(8, auto_class_weights="Balanced")
CatBoostClassifier(8, class_weights={1: 1, 2: 4})
CatBoostClassifier(8, class_weights=[1, 4], boosting_type="Ordered")
CatBoostClassifier(8, monotone_constraints="a:1", bootstrap_type="Bernoulli", subsample=0.7)
CatBoostClassifier(20, eval_fraction=0.2, early_stopping_rounds=3, learning_rate=0.5)
CatBoostClassifier(8, grow_policy="Lossguide", max_leaves=5, ignored_features=[0])
imblearn_pipeline(SMOTE(sampling_strategy={2: 100}, k_neighbors=3, random_state=0), LogisticRegression())
imblearn_pipeline(RandomUnderSampler(sampling_strategy=0.9, random_state=0), GaussianNB())
imblearn_pipeline(StandardScaler(), RandomOverSampler(shrinkage=0.5, random_state=0), LogisticRegression())
imblearn_pipeline(TomekLinks(), ADASYN(random_state=0), LogisticRegression())
imblearn_pipeline(SMOTEENN(random_state=0), LGBMClassifier(n_estimators=5, random_state=0))
BalancedRandomForestClassifier(8, sampling_strategy="majority", random_state=0)
BalancedBaggingClassifier(n_estimators=4, random_state=0)
EasyEnsembleClassifier(2, estimator=AdaBoostClassifier(n_estimators=3), random_state=0)
RUSBoostClassifier(n_estimators=5, random_state=0)
"""

ZERO_AND_ONE = """
XGBClassifier(n_estimators=8, scale_pos_weight=5, max_delta_step=1)
XGBClassifier(n_estimators=8, monotone_constraints={"a": 1, "d": -1})
XGBClassifier(n_estimators=8, monotone_constraints="(1,0,0,-1)", base_score=0.2)
XGBClassifier(n_estimators=8, interaction_constraints=[["a", "b"], ["c", "d"]])
XGBClassifier(n_estimators=8, booster="dart", rate_drop=0.3, random_state=0)
XGBClassifier(n_estimators=8, booster="gblinear", updater="coord_descent")
XGBClassifier(n_estimators=8, objective="binary:hinge")
XGBClassifier(n_estimators=8, tree_method="exact", subsample=0.6, colsample_bylevel=0.5, random_state=1)
XGBClassifier(n_estimators=8, grow_policy="lossguide", max_leaves=4, max_bin=8)
XGBClassifier(n_estimators=8, colsample_bytree=0.5, feature_weights=[5, 1, 1, 1], random_state=0)
XGBRFClassifier(n_estimators=8, random_state=0)
GridSearchCV(XGBClassifier(n_estimators=4), {"scale_pos_weight": [1, 9]}, scoring="f1", cv=2)
LogisticRegressionCV(Cs=3, cv=3, scoring="recall", l1_ratios=(0,), use_legacy_attributes=False)
CatBoostClassifier(8, loss_function="CrossEntropy")
CatBoostClassifier(8, loss_function="Focal:focal_alpha=0.3;focal_gamma=2")
"""

THREE_CLASSES = """
LogisticRegression(class_weight={"high": 3})
OneVsRestClassifier(LogisticRegression(solver="liblinear", random_state=0))
RandomForestClassifier(8, class_weight={"high": 1, "low": 2, "middle": 3}, random_state=0)
HistGradientBoostingClassifier(max_iter=5, max_features=0.5, random_state=0)
GaussianNB(priors=[0.2, 0.3, 0.5])
NearestCentroid(priors="empirical")
make_pipeline(MinMaxScaler(clip=True), ComplementNB(norm=True))
LGBMClassifier(n_estimators=6, class_weight={"high": 3, "low": 1, "middle": 1}, random_state=0)
LGBMClassifier(n_estimators=6, objective="multiclassova", random_state=0)
CatBoostClassifier(6, loss_function="MultiClassOneVsAll")
CatBoostClassifier(6, class_names=["middle", "low", "high"], class_weights=[1, 2, 3])
imblearn_pipeline(SMOTE(sampling_strategy={"low": 70}, random_state=0), LogisticRegression())
"""

NUMBERS = """
LinearRegression(positive=True)
Ridge(10, fit_intercept=False, solver="svd")
RidgeCV([0.1, 10], store_cv_results=True)
Lasso(0.1, selection="random", random_state=0)
ElasticNetCV(l1_ratio=[0.2, 0.9], alphas=4, cv=3)
BayesianRidge(alpha_1=1e-3)
HuberRegressor(epsilon=1.1)
RANSACRegressor(min_samples=0.5, random_state=0)
TheilSenRegressor(max_subpopulation=50, random_state=0)
QuantileRegressor(quantile=0.9, alpha=0)
PoissonRegressor(alpha=0.1)
GammaRegressor(alpha=0.1)
TweedieRegressor(power=1.5, link="log")
SGDRegressor(loss="epsilon_insensitive", random_state=0)
SVR(C=3, epsilon=0.3)
KernelRidge(kernel="rbf", gamma=0.2)
GaussianProcessRegressor(RBF() + WhiteKernel(), normalize_y=True, optimizer=None)
PLSRegression(2)
KNeighborsRegressor(4, metric="chebyshev", algorithm="kd_tree")
DummyRegressor(strategy="quantile", quantile=0.8)
DecisionTreeRegressor(criterion="poisson", min_samples_split=0.2, random_state=0)
RandomForestRegressor(6, criterion="absolute_error", max_depth=3, random_state=0)
GradientBoostingRegressor(loss="quantile", alpha=0.2, n_estimators=8, random_state=0)
GradientBoostingRegressor(loss="huber", init="zero", n_estimators=8, random_state=0)
HistGradientBoostingRegressor(loss="gamma", max_iter=8)
HistGradientBoostingRegressor(loss="quantile", quantile=0.7, max_iter=8)
AdaBoostRegressor(loss="square", n_estimators=5, random_state=0)
VotingRegressor([("a", Ridge()), ("b", SVR())], weights=[3, 1])
StackingRegressor([("a", Ridge()), ("b", SVR())], cv=KFold(3, shuffle=True, random_state=1))
TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp)
TransformedTargetRegressor(XGBRegressor(n_estimators=5), transformer=PowerTransformer())
MLPRegressor(hidden_layer_sizes=(4,), loss="poisson", max_iter=20, random_state=0)
make_pipeline(SplineTransformer(extrapolation="linear"), Ridge())
make_pipeline(make_union(PCA(1), SelectKBest(f_regression, k=1)), Ridge())
XGBRegressor(n_estimators=8, objective="count:poisson")
XGBRegressor(n_estimators=8, objective="reg:tweedie", tweedie_variance_power=1.2)
XGBRegressor(n_estimators=8, objective="reg:gamma")
XGBRegressor(n_estimators=8, objective="reg:quantileerror", quantile_alpha=0.9)
XGBRegressor(n_estimators=8, objective="reg:pseudohubererror", huber_slope=2, base_score=1)
XGBRegressor(n_estimators=8, objective="reg:squaredlogerror", num_parallel_tree=2, subsample=0.8, random_state=0)
XGBRegressor(n_estimators=8, objective=lambda y, p: (p - y, np.ones_like(y)), base_score=1)
LGBMRegressor(n_estimators=8, objective="quantile", alpha=0.1, random_state=0)
LGBMRegressor(n_estimators=8, objective="tweedie", tweedie_variance_power=1.3, random_state=0)
LGBMRegressor(n_estimators=8, objective="mape", random_state=0)
LGBMRegressor(n_estimators=8, reg_sqrt=True, extra_trees=True, random_state=0)
LGBMRegressor(n_estimators=8, linear_tree=True, random_state=0)
LGBMRegressor(n_estimators=8, use_quantized_grad=True, random_state=0)
LGBMRegressor(n_estimators=8, monotone_constraints=[-1, 0, 0, 0], feature_contri=[1, 0.1, 1, 1], random_state=0)
LGBMRegressor(n_estimators=8, objective=lambda y, p: (p - y, np.ones_like(y)), random_state=0)
CatBoostRegressor(8, loss_function="Poisson")
CatBoostRegressor(8, loss_function="Tweedie:variance_power=1.5")
CatBoostRegressor(8, loss_function="Quantile:alpha=0.8")
CatBoostRegressor(8, loss_function="Huber:delta=1", feature_weights={"a": 0.1})
CatBoostRegressor(8, monotone_constraints=[1, 0, 0, 0], langevin=True, rsm=0.5)
"""

# Columns: numbers with gaps, pandas' categories, whole numbers, and text.
MIXED = """
HistGradientBoostingClassifier(max_iter=8)  # a kind count
HistGradientBoostingClassifier(max_iter=8, categorical_features=["kind", "count"])  # a kind count
HistGradientBoostingClassifier(max_iter=8, categorical_features=[False, True, True])  # a kind count
LGBMClassifier(n_estimators=8, min_data_per_group=3, cat_smooth=1, min_child_samples=5, random_state=0)  # a kind count
LGBMClassifier(n_estimators=8, use_missing=False, random_state=0)  # a count
LGBMClassifier(n_estimators=8, zero_as_missing=True, random_state=0)  # a count
XGBClassifier(n_estimators=8, enable_categorical=True, max_cat_to_onehot=1)  # a kind count
XGBClassifier(n_estimators=8, missing=0)  # b count
CatBoostClassifier(8, cat_features=["kind"], one_hot_max_size=10)  # a kind count
CatBoostClassifier(8, cat_features=np.array([1, 2]), nan_mode="Max")  # a kind count
CatBoostClassifier(8, text_features=["review"], cat_features=["kind"])  # a kind review
VotingClassifier([("l", LGBMClassifier(n_estimators=8, min_data_per_group=3, random_state=0)),
    ("h", HistGradientBoostingClassifier(max_iter=8)), ("x", XGBClassifier(n_estimators=8, enable_categorical=True))],
    voting="soft")  # a kind
StackingClassifier([("c", CatBoostClassifier(8, cat_features=("kind",), random_seed=0)),
    ("h", HistGradientBoostingClassifier(max_iter=8))], cv=2)  # a kind
RandomForestClassifier(6, random_state=0)  # a count
make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression())  # a count
make_pipeline(KNNImputer(n_neighbors=3), GaussianNB())  # a b count
make_pipeline(OneHotEncoder(min_frequency=0.15, handle_unknown="infrequent_if_exist"), BernoulliNB())  # kind count
make_pipeline(TargetEncoder(cv=KFold(3)), LogisticRegression())  # kind count
make_pipeline(make_column_transformer((TfidfVectorizer(ngram_range=(1, 2)), "review")), BernoulliNB())  # a review
imblearn_pipeline(SMOTENC(["count"], random_state=0), GaussianNB())  # b count
"""
