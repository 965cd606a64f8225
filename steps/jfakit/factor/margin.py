"""Hard-margin SVMs of one positive example against a shared set of negatives, many at a time.

Such an SVM is fixed by the point of the negatives' convex hull that is nearest to the positive. ADMM finds it with one
inverse of the negatives' Gram matrix for all models, and one matrix product per iteration.
"""

from dataclasses import dataclass

from jfakit.backend import Array, namespace

MAX_ITERATIONS = 3000
TOLERANCE = 2e-4
RELAXATION = 1.6


@dataclass(frozen=True)
class Negatives:
    centre: Array  # (D,); the problem is the same about any origin, and best conditioned about this one
    vectors: Array  # (N, D), less the centre
    inverse: Array  # (N, N): (G + rho I)^-1 restricted to weights that sum to 0
    start: Array  # (N,): the solution's part that makes the weights sum to 1
    rho: float

    @classmethod
    def of(cls, vectors: Array) -> "Negatives":
        xp = namespace(vectors)
        centre = vectors.mean(axis=0)
        vectors = vectors - centre
        gram = (vectors @ vectors.T).astype(float)
        rho = float(xp.trace(gram)) / len(gram)
        inverse = xp.linalg.inv(gram + rho * xp.eye(len(gram)))
        ones = inverse.sum(axis=0)
        restricted = inverse - xp.outer(ones, ones) / ones.sum()
        return cls(centre, vectors, restricted.astype("float32"), (ones / ones.sum()).astype("float32"), rho)

    def separate(self, positives: Array, allowed: Array) -> tuple[Array, Array]:
        """Weights (M, D) and biases (M,) with f(positive) = 1 and f(negative) <= -1 wherever `allowed` (M, N)."""
        xp = namespace(positives)
        positives = positives - self.centre
        fixed = (positives @ self.vectors.T) @ self.inverse + self.start
        step, ceiling = self.inverse * self.rho, xp.where(allowed, xp.inf, 0).astype("float32")
        state = xp.zeros_like(fixed)
        for _ in range(MAX_ITERATIONS):  # in Douglas-Rachford form: `state` is the weights plus the scaled multipliers
            weights = xp.clip(state, 0, ceiling)
            gap = fixed + (2 * weights - state) @ step - weights
            state += RELAXATION * gap
            if float(xp.abs(gap).sum(axis=1).max()) < TOLERANCE:
                break
        weights = xp.clip(state, 0, ceiling)
        normal = positives - (weights / weights.sum(axis=1, keepdims=True)) @ self.vectors
        normal *= 2 / xp.einsum("md,md->m", normal, normal)[:, None]
        return normal, 1 - xp.einsum("md,md->m", normal, positives) - normal @ self.centre
