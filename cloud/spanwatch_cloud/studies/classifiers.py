"""The hash paper's 17 classifiers, of which the fusion paper uses three. Neither paper gives any setting."""

from typing import Any

from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, svm, tree


def classifiers(seed: int) -> dict[str, Any]:
    """Make the classifiers, by name: not fitted, and with scikit-learn's defaults."""
    return {
        "random forest": ensemble.RandomForestClassifier(random_state=seed),
        "extra trees": ensemble.ExtraTreesClassifier(random_state=seed),
        "bagging": ensemble.BaggingClassifier(random_state=seed),
        "gradient boosting": ensemble.GradientBoostingClassifier(random_state=seed),
        "AdaBoost": ensemble.AdaBoostClassifier(random_state=seed),
        "decision tree": tree.DecisionTreeClassifier(random_state=seed),
        "nearest neighbours": neighbors.KNeighborsClassifier(),
        "SVM": svm.SVC(),
        "extra tree": tree.ExtraTreeClassifier(random_state=seed),
        "logistic regression": linear_model.LogisticRegression(),
        "linear SVM": svm.LinearSVC(random_state=seed),
        "linear discriminant": discriminant_analysis.LinearDiscriminantAnalysis(),
        "ridge": linear_model.RidgeClassifier(),
        "SGD": linear_model.SGDClassifier(random_state=seed),
        # A hash that is cut at its median has 32 ones, so the covariance of its bits is singular unless it is shrunk.
        "quadratic discriminant": discriminant_analysis.QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.01),
        # scikit-learn's own replacement for PassiveAggressiveClassifier, which it deprecates.
        "passive aggressive": linear_model.SGDClassifier(penalty=None, learning_rate="pa1", eta0=1, random_state=seed),
        "naive Bayes": naive_bayes.GaussianNB(),
    }
