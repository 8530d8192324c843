"""`report PATH…`: one page that compares runs, and its tables and replays as files."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from drive_il.errors import UserError, unknown
from drive_il.files import write_atomically
from drive_il.progress import progress_bar, tell
from drive_il.report.dashboard.exports import as_csv, as_latex
from drive_il.report.dashboard.groups import Comparison, Group, compare, name_runs
from drive_il.report.dashboard.page import SIGNATURE, Tabled, render
from drive_il.report.dashboard.replays import Replay, Studio, choose_replays
from drive_il.report.dashboard.results import Result, find_runs, read_result
from drive_il.workflows.again import command_pieces, slug

REPLAYS, MAX_REPLAYS = 12, 500
WATCH_EVERY_S = 3.0
_WATCHED = ("run.json", "summary.json", "curves.json", "policy/policy.json", "report.html")

AnyPath = str | os.PathLike


@dataclass(frozen=True)
class Dashboard:
    path: Path  # of the page
    tests: Sequence[Tabled]
    runs: Sequence[Result]
    problems: Sequence[str]  # what could not be read, and so is not shown
    videos: Sequence[Path] = ()

    def __repr__(self) -> str:
        return f"<Dashboard of {len(self.runs)} runs at {self.path}>"


def dashboard(
    *paths: AnyPath, out: AnyPath | None = None, csv: AnyPath | None = None, latex: AnyPath | None = None,
    video: AnyPath | None = None, baseline: AnyPath | None = None, replays: int = REPLAYS,
    watch: bool = False, force: bool = False,
) -> Dashboard:  # fmt: skip
    """Compare the runs in `paths`, which are runs or folders that hold runs at any depth.

    `csv` and `latex` are files for the scores, and `video` is a folder for the replays. `baseline` is the
    run that differences are taken from. `watch` goes on until it is interrupted. A file that is not a
    dashboard's page is replaced only with `force`.
    """
    folders = [Path(path).expanduser() for path in paths]
    page, csv, latex, video = (Path(path).expanduser() if path else None for path in (out, csv, latex, video))
    page = page or (folders[0] if len(folders) == 1 else Path()) / "dashboard.html"
    _check(folders, page, [file for file in (csv, latex) if file], force)
    if not 0 <= replays <= MAX_REPLAYS:
        raise UserError(f"--replays must be from 0 to {MAX_REPLAYS}, not {replays}.")
    if video and watch:
        raise UserError("--video cannot be used with --watch. Make the videos when the runs have finished.")
    writer = _Writer(folders, page, csv, latex, baseline, replays)
    if watch:
        return writer.watch()
    writer.look()
    return writer.write(live=False, video=video, force=force)


def _check(folders: Sequence[Path], page: Path, tables: Sequence[Path], force: bool) -> None:
    if not folders:
        raise UserError("A dashboard needs a run, or a folder of runs.")
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Name runs, or folders that hold runs.")
    if len({file.resolve() for file in (page, *tables)}) <= len(tables):
        raise UserError("--out, --csv and --latex need a file each.")
    for file in (page, *tables):
        if file.is_dir():
            raise UserError(f"{file} is a folder. Name a file.")
    _refuse_existing([*tables] if _is_dashboard(page) else [page, *tables], force)


def _is_dashboard(page: Path) -> bool:
    if not page.is_file():
        return False
    with page.open("rb") as file:
        return SIGNATURE.encode() in file.read(4096)


def _refuse_existing(files: Sequence[Path], force: bool) -> None:
    for file in files:
        if file.exists() and not force:
            raise UserError(f"{file} exists already. Name another, or add --force to replace it.")


class _Writer:
    """It reads a run again only when that has changed."""

    def __init__(
        self, folders: Sequence[Path], page: Path, csv: Path | None, latex: Path | None,
        baseline: AnyPath | None, replays: int,
    ) -> None:  # fmt: skip
        self.folders, self.page, self.baseline, self.replays = folders, page, baseline, replays
        self.exports: list[tuple[Path | None, Callable[..., str]]] = [(csv, as_csv), (latex, as_latex)]
        self.studio = Studio()
        self.read: dict[tuple, Result] = {}

    def look(self) -> bool:
        """Whether anything has changed."""
        before, stamps = self.read, [(path, tuple(_stamp(path))) for path in find_runs(self.folders)]
        self.read = {stamp: before.get(stamp) or read_result(stamp[0]) for stamp in stamps}
        return self.read.keys() != before.keys()

    def watch(self) -> Dashboard:
        tell(f"Watching, and writing {self.page} when there are runs. Ctrl-C ends it.")
        try:
            while True:
                if self.look() and self.read:  # a page in an empty folder would keep a run out of it
                    runs = self.write(live=True).runs
                    done = sum(run.scored is not None for run in runs)
                    tell(f"{time.strftime('%H:%M:%S')}  {done} of {len(runs)} runs have scores.")
                time.sleep(WATCH_EVERY_S)
        except KeyboardInterrupt:
            self.look()
            return self.write(live=False)

    def write(self, live: bool, video: Path | None = None, force: bool = False) -> Dashboard:
        results = [replace(one, problems=list(one.problems)) for one in self.read.values()]
        if not results:
            raise UserError(
                f"There is no run in {', '.join(map(str, self.folders))}: no folder has a run.json."
            )
        root = name_runs(results)
        tests = compare(results)
        baselines = self._baselines(tests, results, live)
        tabled = [Tabled.of(test, baselines) for test in tests]
        replays = choose_replays(tests, baselines, self.replays)
        videos = dict(zip(_video_files(video, replays), replays, strict=True)) if video else {}
        _refuse_existing(list(videos), force)
        self.studio.keep_only(replays)
        title = results[0].name if len(results) == 1 else root.name or str(root)
        page, problems = render(title, self.page, results, tabled, replays, self.studio, command_pieces, live)
        write_atomically(self.page, page.encode(errors="replace"))  # a folder's name need not be Unicode
        shown = [(one.test, table) for one in tabled for table in one.exported if table.rows]
        for file, form in self.exports:
            if file:
                write_atomically(file, form(shown))
        problems = [*(problem for one in results for problem in one.problems), *problems]
        filmed = self._film({file: one for file, one in videos.items() if self.studio.has(one)}, results)
        return Dashboard(self.page, tabled, results, list(dict.fromkeys(problems)), filmed)

    def _baselines(self, tests: Sequence[Comparison], results: Sequence[Result], live: bool) -> list[Group]:
        """In each test, the group of that label, or with that run or its policy."""
        if self.baseline is None:
            return []
        name, place = os.fspath(self.baseline), Path(self.baseline).expanduser().resolve()
        groups = [group for test in tests for group in test.groups]
        runs = {one for one in results if one.name == name or one.run.path.resolve() == place}
        chosen = [one for one in groups if one.label == name or runs & {*one.results, *one.origins}]
        if not chosen and not live:  # while watching, it may be yet to start
            raise unknown("baseline", name, {group.label for group in groups})
        return chosen

    def _film(self, videos: dict[Path, Replay], results: Sequence[Result]) -> list[Path]:
        if not videos:
            return []
        from drive_il.report.dashboard.video import write_video

        names = {one.run: one.name for one in results}
        with progress_bar("Videos", len(videos), unit="video") as bar:
            for file, replay in videos.items():
                titles = [drive.title(names[drive.scored.run]) for drive in replay.drives]
                write_video(file, titles, self.studio.film(replay, share=1.0))
                bar.update()
        return list(videos)


def _video_files(folder: Path, replays: Sequence[Replay]) -> Iterator[Path]:
    for number, replay in enumerate(replays, start=1):
        group, _, pick = replay.drives[0]
        yield folder / f"{number:02}-{slug(group.label)}-episode-{pick.outcome.scene + 1}.mp4"


def _stamp(run: Path) -> Iterator[tuple[int, int] | None]:
    for name in _WATCHED:
        try:
            status = (run / name).stat()
            yield status.st_mtime_ns, status.st_size
        except OSError:
            yield None
