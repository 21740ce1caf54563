"""Simulated annotators at work. They hand out batches of rounds, and go on from the answers that they get back."""

import multiprocessing
import queue
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from polysnap.polygon_rnn.ribbon import COLUMNS, CUES
from polysnap.segmenter.prompt_encoder import PromptBatch, spots
from polysnap.training import episodes
from polysnap.training.edge_examples import ROWS, EdgeExample, edge_example
from polysnap.training.episodes import Round
from polysnap.training.examples import ExamplePool, View

WAITING_ROUNDS = 48
"""Follow-up rounds wait in line, so that neighbouring batches do not hold the same objects."""
ASTRAY_SHARE = 0.2
"""How often the annotator is shown some other hypothesis. On photos that it has learnt, the first errs too seldom."""
CPU = torch.device("cpu")


class Batch(NamedTuple):
    """`crops` are views in the process that cut them, and pixels from any other. The last two are for Polygon-RNN."""

    worker: int
    crops: Sequence[View] | Tensor
    prompts: PromptBatch
    truth: Tensor
    emphasis: Tensor
    cues: Tensor
    offsets: Tensor


class Answers(NamedTuple):
    """Mask logits for each round: the refined ones, and those of some hypothesis at their own size."""

    refined: NDArray[np.float16]
    other: NDArray[np.float16]


class Annotators(IterableDataset[Batch]):
    def __init__(self, pool: ExamplePool, size: int, workers: int) -> None:
        self.pool, self.size, self.workers = pool, size, workers
        self._mail: list[queue.SimpleQueue[Answers] | multiprocessing.Queue[Answers]] = [queue.SimpleQueue()]
        if workers:
            self._mail = [_abandonable_queue() for _ in range(workers)]
        self._waiting: deque[Round] = deque()
        self._edges: deque[EdgeExample] = deque(maxlen=size)

    def batches(self) -> Iterator[Batch]:
        if not self.workers:
            return iter(self)
        cv2.setNumThreads(1)  # Before the fork: a child would wait for ever on threads that it does not have.
        return iter(DataLoader(self, batch_size=None, num_workers=self.workers, pin_memory=torch.cuda.is_available()))

    def answer(self, batch: Batch, answers: Answers) -> None:
        self._mail[batch.worker].put(answers)

    def __iter__(self) -> Iterator[Batch]:
        worker, asked = 0, deque[list[Round]]()
        if info := get_worker_info():
            worker, self.pool.random = info.id, self.pool.random.spawn(self.workers)[info.id]
        while True:
            while not self._mail[worker].empty():
                self._follow_up(asked.popleft(), self._mail[worker].get())
            self.pool.refresh(self.size)
            waited = min(self.size, max(0, len(self._waiting) - WAITING_ROUNDS))
            rounds = [self._waiting.popleft() for _ in range(waited)]
            rounds += [episodes.first_round(self.pool.pick(), self.pool.random) for _ in range(self.size - waited)]
            asked.append(rounds)
            yield self._batch(worker, rounds)

    def _follow_up(self, rounds: list[Round], answers: Answers) -> None:
        random = self.pool.random
        for round_, logits, other in zip(rounds, *(each.astype(np.float32) for each in answers), strict=True):
            if (truth := round_.example.native_truth) is not None:
                edge = edge_example(round_.example.view.native, truth, logits, round_.prompt.pins, random)
                self._edges.extend(filter(None, [edge]))
            if round_.shown is None and round_.dragged is None and random.random() < ASTRAY_SHARE:
                logits = cv2.resize(other, logits.shape)
            self._waiting.extend(filter(None, [episodes.next_round(round_, logits > 0, random)]))

    def _batch(self, worker: int, rounds: list[Round]) -> Batch:
        views, edges = [each.example.view for each in rounds], list(self._edges)
        self._edges.clear()
        return Batch(
            worker,
            torch.from_numpy(np.stack([view.rgb for view in views])) if self.workers else views,
            PromptBatch.of([each.prompt for each in rounds], self.pool.side // 4, CPU),
            torch.from_numpy(np.stack([each.example.truth for each in rounds])),
            # A repair uses the mask only near the newest pin, so that is where a drag's errors count most.
            torch.from_numpy(np.stack([1 + 2 * spots(each.prompt.pins[-1:], 0.16) for each in rounds])),
            torch.from_numpy(np.array([cues for cues, _ in edges], np.float32).reshape(-1, ROWS, COLUMNS, CUES)),
            torch.from_numpy(np.array([offsets for _, offsets in edges], np.float32).reshape(-1, ROWS)),
        )


def _abandonable_queue() -> "multiprocessing.Queue[Answers]":
    """The last answers are never read, and must not keep the process from ending."""
    mail: multiprocessing.Queue[Answers] = multiprocessing.Queue()
    mail.cancel_join_thread()
    return mail
