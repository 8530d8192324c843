"""A plugin that notes what each rank sees and ends with, in the folder that RANK_PROBE names."""

import hashlib
import json
import os
from pathlib import Path

import psutil

from drive_il import register
from drive_il.algorithms.dagger import Dagger
from drive_il.errors import UserError
from drive_il.models.weights import weights_of
from drive_il.training.ranks import rank


@register("algorithm", "probed")
class Probed(Dagger):
    def on_train_start(self):
        self.notes = {"first_step": self.global_step, "moments": {}, "worlds": [], "pid": os.getpid()}
        make_simulator = self.practice.make_simulator

        def noting(episodes):
            self.notes["worlds"] += [episode.name for episode in episodes]
            return make_simulator(episodes)

        object.__setattr__(self.practice, "make_simulator", noting)

    def training_step(self, batch):
        if rank() == 1 and self.current_epoch == 1 and (Path(os.environ["RANK_PROBE"]) / "fail").exists():
            raise UserError("Rank 1 met a bad record.")
        losses = super().training_step(batch)
        self.notes["moments"][self.current_epoch] = self.batches._ends.tolist()
        self.notes["rows"] = len(self.batches[self.global_step][0]["speed"])
        return losses

    def on_train_end(self):
        self.notes["weights"] = hashlib.sha256(weights_of(self.policy)).hexdigest()
        self.notes["addresses"] = sorted({one.laddr.ip for one in psutil.Process().net_connections("tcp")})
        (Path(os.environ["RANK_PROBE"]) / f"{rank()}.json").write_text(json.dumps(self.notes))
