"""What the report and the terminal say of a driver's uncertainty, its ride and its explanations."""

from collections.abc import Mapping
from typing import Any

Scores = Mapping[str, Any]
UNITS = {"acceleration": "m/s²", "curvature": "1/m"}


def _share(part: float | None) -> str:
    return "" if part is None else f"{part:.1%}"


def collisions_in(scores: Scores) -> int:
    return sum(count for kind, count in scores["infractions"].items() if kind.startswith("collision"))


def uncertainty_table(summary: Scores) -> list[list[str]]:
    """Its first row is the titles."""
    section, guarded = summary["uncertainty"], summary.get("with_fallback", {})
    rows = [["", "90% cover: acceleration", "curvature", "AUROC of doubt", "alarm", "collisions", "foretold"]]
    kinds = {
        "unshifted": section.get("unshifted"),
        **section.get("shifts", {}),
        "all shifts": section.get("shifted"),
    }
    for kind, scores in ((kind, scores) for kind, scores in kinds.items() if scores):
        auroc = f"{scores['auroc']['doubt']:.2f}" if "auroc" in scores else ""
        coverage = [_share(scores[part]["coverage_90"]) for part in UNITS]
        counts = [str(scores["collisions"]), str(scores["foretold"])]
        rows.append([kind, *coverage, auroc, _share(scores["alarm_share"]), *counts])
    if "slowed_share" in guarded:
        hit = {kind: collisions_in(guarded["conditions"][kind]) for kind in section.get("shifts", {})}
        hit |= {"unshifted": collisions_in(guarded) - sum(hit.values()), "all shifts": sum(hit.values())}
        rows = [[*row, str(hit.get(row[0], "with fallback"))] for row in rows]
    return rows


def spreads_table(scores: Scores) -> list[list[str]]:
    titles = ["", "aleatoric", "epistemic", "width of 90%", "calibration error", "negative log-likelihood"]
    return [titles] + [
        [
            f"{part}, {unit}",
            *(f"{scores[part][key]:.3g}" for key in ("aleatoric", "epistemic", "width_90")),
            _share(scores[part]["calibration_error"]),
            f"{scores[part]['negative_log_likelihood']:.2f}",
        ]
        for part, unit in UNITS.items()
    ]


def ride_sentence(ride: Scores) -> str:
    felt = (
        ("headway_s", "a headway of {:.2f} s"),
        ("acceleration", "{:.2f} m/s² when speeding up"),
        ("seconds_per_km", "{:.0f} s a km"),
    )
    whose = (
        "The ride"
        if ride["preference"] is None
        else f"At a preference of {ride['preference']:+.2f}, the ride"
    )
    measured = ", ".join(form.format(ride[key]) for key, form in felt if ride[key] is not None)
    sentence = f"{whose} had {measured or 'no movement'}."
    if envelope := ride.get("envelope"):
        sentence += (
            f" The envelope's interventions: {envelope['interventions']['gap']} for a gap or a light, and "
            f"{envelope['interventions']['limit']} for a limit or a bend, "
            f"in {envelope['share']:.1%} of the time."
        )
    return sentence


def explanation_sentences(explanations: Scores) -> list[str]:
    brakes, sentences = explanations["brakes"], []
    if scripted := [brake["scripted"] for brake in brakes if brake["scripted"] is not None]:
        others = sum(brake["by_actor"] for brake in brakes) - sum(scripted)
        sentences.append(
            f"Of {len(scripted)} hard brakes in a hazard, {sum(scripted)} were put down "
            f"to its scripted cause, "
            f"and {others} to another of its actors."
        )
    for name, check in explanations["saliency"].items():
        sentences.append(
            f"Saliency by {name.replace('_', ' ')}: masking its top 5% of pixels moves the action by "
            f"{check['moved_by_top']:.2f}, and random ones by {check['moved_by_random']:.2f}. Its rank "
            f"correlation with the map of random weights is {check['correlation_with_random_weights']:.2f}."
        )
    if blame := explanations["blame"]:
        shares = ", ".join(
            f"{name} {value:+.1f}"
            + " ({:+.0f} to {:+.0f})".format(*blame["intervals"][name]) * (len(blame["episodes"]) > 1)
            for name, value in blame["values"].items()
        )
        sentences.append(
            f"In {len(blame['episodes'])} of its failures, true modules would raise the driving score from "
            f"{blame['own_score']:.1f} to {blame['true_score']:.1f}. Shapley values: {shares}."
        )
    return [*sentences, *explanations["notes"]]
