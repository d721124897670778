"""What a step finds."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum


class Outcome(Enum):
    PASS = "pass"
    FAIL = "FAIL"
    # The machine does not permit the check, or no time is left for it.
    NOT_RUN = "NOT RUN"
    # In a rehearsal, a target that only a real card can meet or miss.
    VOID = "void"
    NOTE = "note"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    text: str


class CheckFailed(Exception):
    """Its message is the whole cause, so the report needs no traceback."""


def target(met: bool, measured: str) -> Verdict:
    return Verdict(Outcome.PASS if met else Outcome.FAIL, measured)


def note(text: str) -> Verdict:
    return Verdict(Outcome.NOTE, text)


def attempt(subject: str, check: Callable[[], Verdict]) -> Verdict:
    """Runs one of a step's checks so that its failure does not end the step."""
    try:
        verdict = check()
    except CheckFailed as cause:
        verdict = Verdict(Outcome.FAIL, str(cause))
    return Verdict(verdict.outcome, f"{subject}: {verdict.text}")
