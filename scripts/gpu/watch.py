"""The step `nvml`: the worker can see a runner come and go on the card."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from gpu.commands import run
from gpu.nvml import LIBRARY, Card, Reading
from gpu.setup import Setup
from gpu.verdict import Verdict, note, target

# The worker's own figures.
SAMPLE_PERIOD_S = 0.2
IDLE_WAIT_S = 10
IDLE_PERCENT = 2
IDLE_MIB = 1024
# A CUDA context alone takes more.
MIN_GROWTH_MIB = 100


def is_idle(reading: Reading) -> bool:
    resting = reading.busy_percent <= IDLE_PERCENT
    return resting and not reading.processes and reading.used_mib <= IDLE_MIB


def wait_until_idle(card: Card) -> Reading:
    deadline = time.monotonic() + IDLE_WAIT_S
    while not is_idle(reading := card.read()) and time.monotonic() < deadline:
        time.sleep(SAMPLE_PERIOD_S)
    return reading


def readings_during_a_run(setup: Setup, card: Card) -> list[Reading]:
    command = setup.runner.command(*setup.runner.bench_arguments(setup.plan.brief))
    if setup.stand_in:
        command = setup.stand_in.seen_by_nvml(command)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, command, env=setup.runner.environment())
        readings = [card.read()]
        while not running.done():
            time.sleep(SAMPLE_PERIOD_S)
            readings.append(card.read())
        running.result()
    return readings


def open_card(setup: Setup) -> Card:
    library = LIBRARY
    if setup.stand_in:
        os.environ.update(setup.stand_in.nvml_environment())
        library = str(setup.stand_in.folder / LIBRARY)
    return Card(library, setup.card()["uuid"])


def nvml(setup: Setup) -> Iterator[Verdict]:
    reported, card = setup.card(), open_card(setup)
    yield target(card.uuid() == reported["uuid"], f"NVML finds {card.uuid()} by the runner's UUID")
    yield setup.card_target(
        card.name() == reported["name"] and reported["driver"] in (None, card.driver()),
        f"NVML sees {card.name()} on driver {card.driver()}; "
        f"the runner sees {reported['name']} on driver {reported['driver']}",
    )
    before = wait_until_idle(card)
    yield target(is_idle(before), f"before a run: {before} (must be idle)")

    readings = readings_during_a_run(setup, card)
    peak_mib = max(reading.used_mib for reading in readings)
    grown = peak_mib >= before.used_mib + MIN_GROWTH_MIB
    yield target(grown, f"during it: up to {peak_mib} MiB in use (must grow)")
    busiest = max(reading.busy_percent for reading in readings)
    yield setup.card_target(busiest > IDLE_PERCENT, f"up to {busiest} % busy (over {IDLE_PERCENT})")
    processes = max(reading.processes or 0 for reading in readings)
    if processes:
        yield target(processes == 1, f"up to {processes} processes listed (the runner alone)")
    else:
        yield note("NVML lists no process here, so the worker can only go by memory and load")
    if any(reading.power_capped for reading in readings):
        yield note("the card reached its power cap")
    elif readings[0].power_capped is None:
        yield note("NVML does not say here whether the card is at its power cap")

    after = wait_until_idle(card)
    yield target(is_idle(after), f"after it: {after} (must be idle within {IDLE_WAIT_S} s)")
