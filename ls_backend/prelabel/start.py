"""From the command's options to the examples, their check, and the proposals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ls_backend.bulk.journal import open_journal
from ls_backend.bulk.method import Method
from ls_backend.bulk.report import Report
from ls_backend.bulk.where import Where
from ls_backend.learning.sources import Project
from ls_backend.model_store import ProjectInfo
from ls_backend.prelabel.check import check
from ls_backend.prelabel.files import Files, Proposals
from ls_backend.prelabel.project import Prelabelling
from ls_backend.prelabel.proposer import answer_here
from ls_backend.prelabel.remote import answer_there
from ls_backend.prelabel.running import Runner
from ls_backend.prelabel.tasks import Choices, Tasks
from ls_backend.prelabel.work import Ask, Example
from polysnap import PolysnapError


@dataclass(frozen=True)
class Start:
    choices: Choices
    where: Where
    report: Report
    tell: Callable[[str], None] | None
    """Gets the check's outcome, before anything is proposed. With None, there is no check."""

    def from_files(self, folder: Path, labelled: Path, images: Path | None, out: Path | None) -> None:
        """With no `out`, only the check is made."""
        files = Files.read(folder, labelled, images, self.report)
        method = Method.chosen(self.choices.provider, self.choices.detail)
        ask = partial(Ask, examples=files.examples, method=method, threshold=self.choices.threshold)
        if out and (out.is_dir() or (out.exists() and out.samefile(labelled))):
            raise PolysnapError(
                f"{out} is {'a folder' if out.is_dir() else 'the input'}. Give --out a new file's name."
            )
        if out and not files.photos:
            raise PolysnapError(f"{folder} has no photo that is not labelled already.")
        with self.where.workers(answer_here, answer_there) as workers:
            if not out:
                self._check(files.examples, lambda each: ask(each.picture), Runner(workers, self.report))
                return
            with open_journal(out, workers.model, "prelabel") as journal:
                journal.check_replaceable(out)
                runner = Runner(workers, self.report, journal)
                self._check(files.examples, lambda each: ask(each.picture), runner)
                proposals = Proposals(files, ask, runner)
                proposals.make()
                proposals.write(out, journal)

    def from_project(self, number: int, check_only: bool, select: bool) -> None:
        project = Project.read(self.where.settings, number)
        tasks = Tasks(project, self.choices, self.report)
        with self.where.workers(answer_here, answer_there, ProjectInfo.model_validate(project.details).key) as workers:
            runner = Runner(workers, self.report)
            self._check(tasks.examples, tasks.ask_for, runner)
            if not check_only:
                Prelabelling(tasks, runner, select).run(project.tasks(), project.details["task_number"])

    def _check(self, examples: tuple[Example, ...], ask_for: Callable[[Example], Ask], runner: Runner) -> None:
        if self.tell:
            self.tell(check(examples, ask_for, runner))
