"""The classifier of `facedl.fit`, by its normal equations, and everything else by refitting."""

import numpy as np


def spread(X):
    return X.var(axis=0).sum()


def regress(X, targets, ridge, person_ridge, unit):
    """Generalised least squares with a unit prior on the weights and none on the offsets."""
    Y = np.eye(targets.max() + 1)[targets]
    Z = np.c_[X / np.sqrt(unit), np.ones(len(X))]
    noise = np.linalg.inv(ridge * np.eye(len(X)) + person_ridge * Y @ Y.T)
    covariance = np.linalg.inv(Z.T @ noise @ Z + np.diag([1.0] * X.shape[1] + [0.0]))
    weights = covariance @ Z.T @ noise @ Y

    def outputs(H):
        return np.c_[H / np.sqrt(unit), np.ones(len(H))] @ weights

    def novelty(H):
        rows = np.c_[H / np.sqrt(unit), np.ones(len(H))]
        return np.einsum("ij,jk,ik->i", rows, covariance, rows)

    return outputs, novelty, noise.sum(axis=0) @ Y / noise.sum()


def scores(X, targets, H, ridge, person_ridge, unit=None):
    """Scores, (probes, classes), for samples and probes given as rows."""
    outputs, _, shares = regress(X, targets, ridge, person_ridge, unit or spread(X))
    means = np.array([X[targets == c].mean(axis=0) for c in range(len(shares))])
    reach = (outputs(means).diagonal() - shares) / (1 - shares)
    balance = np.sqrt(1 + 3 / np.bincount(targets))
    return (
        balance
        * (outputs(H) - shares + reach / len(shares))
        / np.sqrt(reach * shares * len(shares))
    )


def leave_one_out(X, targets, ridge, person_ridge):
    """Each sample's best class in a fit to the others, and its own class's lead."""
    best, leads = np.full(len(X), -1), np.zeros(len(X))
    for i, own in enumerate(targets):
        rest = np.arange(len(X)) != i
        if own in targets[rest]:
            row = scores(X[rest], targets[rest], X[[i]], ridge, person_ridge, spread(X))[0]
            best[i], leads[i] = row.argmax(), row[own] - np.delete(row, own).max()
    return best, leads


def claim_scores(X, targets, H, ridge, unit, typical):
    """The verifier's score of each probe for each class."""
    outputs, novelty, shares = regress(X, targets, ridge, 0.0, unit)
    scale = np.linalg.norm(outputs(H), axis=1) * novelty(H) / typical
    return np.maximum(outputs(H), 0) / np.sqrt(scale)[:, None] / shares**0.225


def stranger_scores(X, targets, ridge, typical):
    """The best score of each person's samples in a fit to the other people, class after class."""
    found = []
    for person in range(targets.max() + 1):
        out = targets == person
        others = np.unique(targets[~out], return_inverse=True)[1]
        found += list(claim_scores(X[~out], others, X[out], ridge, spread(X), typical).max(axis=1))
    return np.array(found)
