"""What every step is given."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu.plan import ON_A_CARD, REHEARSAL, Plan
from gpu.runner import Runner
from gpu.stand_in import StandIn
from gpu.verdict import Outcome, Verdict, target


@dataclass(frozen=True)
class Setup:
    runner: Runner
    # Lasts for all steps.
    scratch: Path
    # Set in a rehearsal.
    stand_in: StandIn | None

    @property
    def plan(self) -> Plan:
        return REHEARSAL if self.stand_in else ON_A_CARD

    def once(self, name: str, make: Callable[[], str]) -> str:
        """What an earlier step made under this name, or else what `make` gives."""
        file = self.scratch / f"{name}.saved"
        if not file.exists():
            # A step can be cut off at any moment.
            partial = file.with_suffix(".partial")
            partial.write_text(make(), encoding="utf-8")
            partial.rename(file)
        return file.read_text(encoding="utf-8")

    def card(self) -> dict[str, Any]:
        """The runner's report on its card."""
        report = self.once("card", lambda: self.runner.run("device", *self.runner.device_options()))
        return json.loads(report)["card"]

    def card_target(self, met: bool, measured: str) -> Verdict:
        """A target that says nothing about a stand-in."""
        return Verdict(Outcome.VOID, measured) if self.stand_in else target(met, measured)
