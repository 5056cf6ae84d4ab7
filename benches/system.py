"""What a workload needs of a scheduler."""

from abc import ABC, abstractmethod

from lab import Lab, Process


class System(ABC):
    # Modest guesses, so that a search starts near its answer and registering ends before the first fire.
    likely_rate: int
    registers_per_s: int

    def __init__(self, lab: Lab, slow_target: bool = False) -> None:
        self.lab, self.slow_target = lab, slow_target
        self.names: list[str] = []

    @property
    def nodes(self) -> list[Process]:
        return [self.lab.processes[name] for name in self.names]

    def next_name(self) -> str:
        self.names.append(f"n{len(self.names)}")
        return self.names[-1]

    @abstractmethod
    def start_node(self) -> None: ...

    @abstractmethod
    def load(self, count: int, start: int, cron: str) -> float:
        """Registers jobs that POST to the sink from `start` on, and returns the seconds that took."""

    def skipped_work(self, jobs: int, fires: int, last: int) -> list[str]:
        """Whatever the scheduler should have done beside firing, up to the fire at `last`, and has not."""
        return []
