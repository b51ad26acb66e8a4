"""OMP, K-SVD, the atom graph, LCC and the lasso, straight from their definitions."""

import numpy as np


def unit_columns(M):
    norms = np.linalg.norm(M, axis=0)
    return M / np.where(norms > 0, norms, 1)


def omp(D, Y, n_nonzero, tol=0.0):
    X = np.zeros((D.shape[1], Y.shape[1]))
    directions = unit_columns(D)
    for x, y in zip(X.T, Y.T, strict=True):
        support, residual = [], y
        while len(support) < n_nonzero and np.linalg.norm(residual) > tol:
            correlations = abs(directions.T @ residual)
            if correlations.max() <= 1e-12 * np.linalg.norm(y):
                break
            support.append(correlations.argmax())
            x[support] = np.linalg.lstsq(D[:, support], y)[0]
            residual = y - D @ x
    return X


def ksvd(Y, D, n_nonzero, n_iter, exact=False):
    D = unit_columns(D)
    for iteration in range(n_iter):
        X = omp(D, Y, n_nonzero)
        stale = ~X.any(axis=1)
        for k in np.flatnonzero(~stale):
            users = X[k] != 0
            E = Y[:, users] - D @ X[:, users] + np.outer(D[:, k], X[k, users])
            atom = E @ X[k, users]
            if exact:
                first = np.linalg.svd(E, full_matrices=False)[0][:, 0]
                atom = first * np.sign(first @ atom)
            D[:, k] = atom / np.linalg.norm(atom)
            X[k, users] = D[:, k] @ E
        errors = np.linalg.norm(Y - D @ X, axis=0)
        worst = [n for n in np.argsort(-errors) if errors[n] > 1e-12 * np.linalg.norm(Y[:, n])]
        if worst and iteration < n_iter - 1:
            gaps = 1 - abs(D.T @ D)
            stale |= np.tril(gaps <= 0.01 * gaps.mean(), -1).any(axis=1)
        for k, n in zip(np.flatnonzero(stale), worst, strict=False):
            D[:, k] = Y[:, n] / np.linalg.norm(Y[:, n])
        if not worst:
            break
    return D, X


def atom_laplacian(D, k=1, delta=4.0):
    n_atoms = D.shape[1]
    M = np.zeros((n_atoms, n_atoms))
    for i in range(n_atoms):
        distances = np.linalg.norm(D - D[:, [i]], axis=0)
        for j in [j for j in np.argsort(distances, kind="stable") if j != i][:k]:
            M[i, j] = np.exp(-distances[j] / delta)
    M = np.maximum(M, M.T)
    return np.diag(M.sum(axis=1)) - M


def lcc(D, Y, gamma, sigma=1.0):
    G = D.T @ D
    codes = []
    for y in Y.T:
        penalty = np.exp(np.linalg.norm(D - y[:, None], axis=0) / sigma)
        codes.append(np.linalg.solve(G + gamma * np.diag(penalty), D.T @ y))
    return np.array(codes).T


def lasso(D, Y, lam):
    """Cyclic coordinate descent, until nothing moves."""
    X = np.zeros((D.shape[1], Y.shape[1]))
    residual = np.array(Y, float)
    while True:
        before = X.copy()
        for k, atom in enumerate(D.T):
            residual += np.outer(atom, X[k])
            pull = atom @ residual
            X[k] = np.sign(pull) * np.maximum(abs(pull) - lam, 0) / (atom @ atom)
            residual -= np.outer(atom, X[k])
        if abs(X - before).max() < 1e-14:
            return X
