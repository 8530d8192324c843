"""Whether adversarial training is working, in plain words, from the points of its curves."""

from collections.abc import Mapping, Sequence
from statistics import mean

Points = Sequence[Mapping[str, float]]

NAMES = {
    "accuracy": "discriminator accuracy",
    "reward": "reward",
    "entropy": "entropy",
    "kl": "KL",
    "explained_variance": "explained variance",
    "crash_rate": "crash rate",
    "speed_share": "speed against demonstrators",
}
SHARES = ("accuracy", "crash_rate", "speed_share")
LATEST_POINTS = 3
WINNING_ACCURACY = 0.95
ENTROPY_LOST = 6.0  # nats: the noise of one action has shrunk 400-fold, or of two 20-fold
LEAPING_KL = 1.0  # nats in one iteration
CRAWLING_SHARE = 0.25
CRASHING_RATE = 0.5


def is_adversarial(points: Points) -> bool:
    return bool(points) and set(NAMES) <= set(points[-1])


def _latest(points: Points) -> dict[str, float]:
    names = [name for name in points[-1] if name != "step"]
    return {name: mean(point[name] for point in points[-LATEST_POINTS:]) for name in names}


def verdict(points: Points) -> str:
    """The latest figures and what they mean; nothing, if the training was not adversarial."""
    if not is_adversarial(points):
        return ""
    figures = ", ".join(
        f"{NAMES.get(name, name)} {value:{'.0%' if name in SHARES else '.2g'}}"
        for name, value in _latest(points).items()
    )
    return f"Iteration {points[-1]['step']}: {figures}. {' '.join(diagnose(points))}"


def diagnose(points: Points) -> list[str]:
    """A sentence for each thing that is wrong now; else one that says that nothing is."""
    now, found = _latest(points), []
    if now["accuracy"] > WINNING_ACCURACY:
        found.append(
            f"The discriminator has won: it is right about {now['accuracy']:.0%} of the moves, so its reward "
            "says little of how to improve. Raise algorithm.discriminator.noise, start from a clone, or try "
            "algorithm/discriminator=wasserstein."
        )
    if (lost := points[0]["entropy"] - now["entropy"]) > ENTROPY_LOST:
        found.append(
            f"The policy has collapsed: it has lost {lost:.1f} nats of entropy, and hardly explores. Lower "
            "algorithm.update.most_kl."
        )
    if now["kl"] > LEAPING_KL:
        found.append("The policy leaps from one iteration to the next. Lower algorithm.update.learning_rate.")
    if now["speed_share"] < CRAWLING_SHARE:
        found.append(
            f"The policy has collapsed: it drives at {now['speed_share']:.0%} of the demonstrators' speed. "
            "Lower any penalties, or start from a clone."
        )
    if now["crash_rate"] > CRASHING_RATE:
        found.append(f"The policy crashes in {now['crash_rate']:.0%} of the drives in which it explores.")
    return found or ["The discriminator has not won, and the policy has not collapsed."]
