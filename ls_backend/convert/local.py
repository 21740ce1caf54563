"""Answers batches on this machine. A box gains little from more threads, so each core gets a process instead."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Thread

import cv2

import polysnap
from ls_backend.convert.work import Answer, Batch, Outline, Picture, Workers
from ls_backend.media.disk import read_frame
from ls_backend.media.download import Downloader
from ls_backend.media.frames import Frames
from ls_backend.model_store import Model
from ls_backend.settings import Settings
from polysnap import Frame, Polygon, PolysnapError, Prompt
from polysnap.geometry.bridges import as_one

MOST_BY_DEFAULT = 4  # Each holds a model, and a container may see far more cores than it may use.


def local_workers(settings: Settings, count: int | None, model: Model) -> Workers:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = count or min(cores, MOST_BY_DEFAULT)
    spawn = multiprocessing.get_context("spawn")  # torch's threads and CUDA do not survive a fork.
    executor = ProcessPoolExecutor(count, spawn, _start_worker) if count > 1 else ThreadPoolExecutor(1)
    return Workers(executor, count, partial(_answer, settings, model.weights), model.name)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle.
    Thread(target=_end_with_parent, daemon=True).start()
    import torch

    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def _end_with_parent() -> None:
    """Or `kill -9` would leave the workers waiting for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _answer(settings: Settings, weights: Path | None, batch: Batch) -> Answer:
    provider = polysnap.load(batch.method.provider, weights)
    polysnap.tune_process()
    outlines: dict[int, Outline | None] = {}
    try:
        frame = _frame(settings, batch.picture)
        for place in range(len(batch.asks)):
            neighbours = tuple(Polygon(ring * frame.size / 100) for ring in batch.neighbours(place, outlines))
            prompt = Prompt(batch.prompt(place).box(frame.size), neighbours=neighbours)
            parts = provider.polygons(frame, prompt, batch.method.options)
            outlines[place] = Outline.of(as_one(parts), frame.size) if parts else None
    except PolysnapError as error:
        return str(error)
    return list(outlines.values())


@lru_cache(maxsize=1)
def _frame(settings: Settings, picture: Picture) -> Frame:
    if isinstance(picture.image, Path):
        frame = read_frame(
            picture.image, Path(picture.depth) if picture.depth else None, picture.disparity, picture.turn_webp
        )
    else:
        frames, depth = _frames(settings), str(picture.depth or "")
        frame = frames.decode(frames.fetch(picture.image, depth, picture.disparity, picture.task, picture.login))
    if picture.size and picture.size != frame.size:
        found, drawn = (f"{width} x {height}" for width, height in (frame.size, picture.size))
        raise PolysnapError(f"The image is {found} pixels, but its boxes were drawn on {drawn}.")
    return frame


@cache
def _frames(settings: Settings) -> Frames:
    return Frames(Downloader.from_settings(settings))
