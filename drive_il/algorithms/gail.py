"""GAIL (Ho and Ermon, 2016) and its kin: explore, tell that from the demonstrations, and learn to pass."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from drive_il.algorithms.experience import Experience, explore
from drive_il.algorithms.exploring import Exploring, built_rewards, step_share
from drive_il.algorithms.job import Job
from drive_il.algorithms.rewards import settled
from drive_il.algorithms.updates import Runs, descend, minibatches
from drive_il.errors import UserError
from drive_il.models.discriminators import Moves, scorer
from drive_il.models.judge import Judge, load_reward
from drive_il.models.policy import Policy
from drive_il.models.turn_rate import LEAST_SPREAD, MEASURED_BATCHES, Spread
from drive_il.models.weights import MALFORMED
from drive_il.progress import tell
from drive_il.registry import build, register
from drive_il.report.diagnosis import verdict
from drive_il.sim.logs.episode import LogEpisode
from drive_il.training.ranks import average, rank
from drive_il.training.witnessed import witnessed


@register("algorithm", "gail")
class Gail(Exploring):
    """Each of Lightning's steps is one iteration. conf/algorithm/gail.yaml explains the settings."""

    def __init__(
        self, job: Job, learning_rate: float, weight_decay: float, start: str, iterations: int, drives: int,
        seconds: float, seats: Sequence[int], last_noise: float, discount: float, smoothing: float,
        sensors: Mapping[str, Any], discriminator: Mapping[str, Any], judging: Mapping[str, Any],
        critic: Mapping[str, Any], update: Mapping[str, Any], rewards: Mapping[str, Any],
        metrics: Mapping[str, Any],
    ) -> None:  # fmt: skip
        super().__init__(job, drives, seconds, seats, last_noise, discount, smoothing, critic)
        self.start, self.judging = start, judging
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(job.seed)
            spec = {"sensors": sensors, "discriminator": discriminator, "discount": discount}
            self.judge = load_reward(job.reward) if job.reward else Judge(spec)
            self.policy.also_observe(self.judge.sensors)
            self.rewards = built_rewards(rewards, self.judge.features, self.policy)
            self.critic = scorer(self.judge.features + _styles(self.policy), critic["hidden"])
        self.improve = build("update", update)
        self.metrics = {name: build("metric", spec) for name, spec in metrics.items() if spec}
        self.in_context: bool = getattr(self.judge.discriminator, "in_context", False)
        self._window = self.policy.window + 1 if self.in_context else 1
        seen = self.policy.training_sensors if self.in_context else self.judge.sensors
        count = judging["steps"] * judging["batch_size"]
        self.examples = self.practice.examples(seen, count, self._window, job.rounds * job.round_steps)

    @staticmethod
    def check(settings: Mapping[str, Any], policy: Policy) -> None:
        seats = settings["seats"]
        if not (isinstance(seats, list) and len(seats) == 2 and all(one in range(1, 1001) for one in seats)):
            raise UserError(
                f"algorithm.seats is two whole numbers from 1 to 1000, such as [1,1], not {seats}."
            )
        if not hasattr(policy.head, "act_on"):
            raise UserError(
                f"GAIL needs a head that can explore, such as turn_rate, gaussian, mixture or discrete, not "
                f"'{policy.spec['head']['name']}'. Try policy=kuefler."
            )
        Exploring.check(settings, policy)
        try:
            judge = Judge(settings)
            policy.also_observe(judge.sensors)
            built_rewards(settings["rewards"], judge.features, policy)
            scorer(judge.features, settings["critic"]["hidden"])
        except MALFORMED as error:
            cause = str(error).splitlines()[0]
            raise UserError(f"GAIL's discriminator, critic or rewards cannot be built: {cause}") from error
        if getattr(judge.discriminator, "in_context", False) and not hasattr(policy.head, "choice_of"):
            raise UserError(
                "This discriminator needs the policy's chance of any action, so no discrete head."
            )
        for spec in filter(None, settings["metrics"].values()):
            build("metric", spec)

    def configure_optimizers(self) -> Any:
        judging = [*self.judge.parameters(), *self.rewards.parameters()]
        groups = [
            {"params": [parameter for parameter in self.policy.parameters() if parameter.requires_grad]},
            {"params": judging, "lr": self.judging["learning_rate"]},
            {"params": list(self.critic.parameters()), "lr": self.fitting["learning_rate"]},
        ]
        return torch.optim.Adam(groups, fused=True)

    @torch.no_grad()
    def on_train_start(self) -> None:
        """Take the scaling of inputs and actions from the demonstrations, once and for all."""
        if self.global_step:
            return
        observation, label = self.examples[0]
        self.train()
        for number in range(MEASURED_BATCHES):
            if not self.job.reward:
                self.judge.moves(observation, label["action"])
            if self.start == "scratch":
                self.policy.losses(*self.job.batches[number])
        average(buffer for buffer in self.buffers() if buffer.is_floating_point())
        turning = (label["action"][:, 1] * observation["speed"][:, 0]).abs().mean() > 10 * LEAST_SPREAD
        if turning and not all(part.used[1] for part in self.modules() if isinstance(part, Spread)):
            raise UserError(
                "These drivers steer, and the run that init= or reward= names has never seen steering. "
                "Leave it out, and choose a new out."
            )

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        some = [one for one in self.pool[: len(self.pool) // 3 + 1] if isinstance(one, LogEpisode)]
        in_platoons = some and self.seats_now > 1 and not self.in_context
        self._witnessed = witnessed(some, self.judge.sensors, self.device) if in_platoons else None

    def training_step(self, _: Any) -> dict[str, torch.Tensor]:
        began, done = time.perf_counter(), self.begin_iteration()
        self.optimizer.param_groups[1]["lr"] = self.judging["learning_rate"] * (1.1 - done)
        experience = explore(self.practice.make_simulator, self.policy, self.episodes())
        with torch.no_grad():
            own, (shown, shown_speed) = self._own_moves(experience), self._shown_moves()
        accuracy = self._train_judge(experience, own, shown)
        with torch.no_grad():
            scores = self._scores(own)
            terms = {name: term(scores, own, experience) for name, term in self.rewards.items()}
            rewards = settled(torch.stack(list(terms.values())).sum(dim=0), experience, self.discount)
        state = torch.cat([own.state, experience.observation.get("style", own.state[:, :0])], dim=1)
        gains, explained = self.train_critic(experience, state, rewards)
        facts = {
            "accuracy": accuracy,
            "reward": scores.mean(),
            "kl": self.improve(Runs(self.policy, experience, gains), self.optimizer, step_share(done)),
            "explained_variance": explained,
            "speed_share": experience.observation["speed"].mean() / shown_speed.clamp(min=0.1),
            **{name: values.mean() for name, values in terms.items() if name != "imitation"},
            **{name: metric(experience) for name, metric in self.metrics.items()},
        }
        return self.end_iteration(began, experience, facts)

    def _own_moves(self, experience: Experience) -> Moves:
        moves = self.judge.moves(experience.observation, experience.action)
        if not self.in_context:
            return moves
        return moves._replace(
            next_state=moves.state[experience.following], log_chance=experience.log_chance[:, None]
        )

    def _shown_moves(self) -> tuple[Moves, torch.Tensor]:
        """With their mean speed. In context, each is the last step but one of its sample."""
        if self._witnessed:
            count = self.judging["steps"] * self.judging["batch_size"]
            drawn = torch.randint(len(self._witnessed["action"]), (count,), device=self.device)
            label: Mapping[str, torch.Tensor]
            observation = label = {name: values[drawn] for name, values in self._witnessed.items()}
        else:
            observation, label = self.examples[self.global_step]
        moves, speed = self.judge.moves(observation, label["action"]), observation["speed"].mean()
        if not self.in_context:
            return moves, speed
        head, (features, _) = self.policy.head, self.policy.perceive(observation, None, self._window)
        log_chance = head.distribution(features, observation).log_prob(
            head.choice_of(label["action"], observation)
        )
        rows = torch.arange(self._window - 2, len(features), self._window, device=self.device)
        return Moves(
            moves.state[rows], moves.action[rows], moves.state[rows + 1], log_chance[rows, None]
        ), speed

    def _scores(self, moves: Moves) -> torch.Tensor:
        discriminator = self.judge.discriminator
        return (getattr(discriminator, "reusable", discriminator) if self.job.reward else discriminator)(
            moves
        )

    def _train_judge(self, experience: Experience, own: Moves, shown: Moves) -> torch.Tensor:
        """Returns the discriminator's accuracy on these moves, before it has learned from them."""
        complete, count = experience.complete.nonzero()[:, 0], len(shown.state)
        drawn = complete[torch.randint(len(complete), (count,), device=self.device)]
        with torch.no_grad():
            shown_scores, own_scores = self._scores(shown), self._scores(own.rows(drawn))
        middle = torch.cat([shown_scores, own_scores]).median()
        terms: list[Any] = [term for term in self.rewards.values() if hasattr(term, "loss")]
        for part in minibatches(count, self.judging["steps"], 1, self.device):
            losses = [term.loss(own, experience, drawn[part]) for term in terms]
            if not self.job.reward:
                losses.append(self.judge.discriminator.loss(shown.rows(part), own.rows(drawn[part])))
            if losses:
                descend(self.optimizer, torch.stack(losses).sum(), self.optimizer.param_groups[1]["params"])
        return ((shown_scores > middle).float().mean() + (own_scores <= middle).float().mean()) / 2

    def tell_of_round(self, points: Sequence[Mapping[str, float]]) -> None:
        if rank() == 0:
            tell(verdict(points))

    def on_train_end(self) -> None:
        if rank() == 0:
            self.judge.save(self.practice.reward_folder)


def _styles(policy: Policy) -> int:
    return policy.sensors["style"].get("count", 2) if "style" in policy.sensors else 0
