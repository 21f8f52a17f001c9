"""`clipmatch describe`."""

import sys
import time
from functools import partial
from typing import Annotated, Any

import typer

from clipmatch._util.formatting import clock, printable, roughly
from clipmatch.cli.options import Json, Selection, Target
from clipmatch.cli.output import EXIT_FAILED, EXIT_INCOMPLETE, complain, print_json
from clipmatch.cli.progress import Bars, OnProgress
from clipmatch.descriptions import DEFAULT_MODELS, MODEL_OPTIONS, PICTURES, SPEECH, TEXT, Described
from clipmatch.render.names import counted

_CPU_SECONDS_PER_HOUR = {PICTURES: 180, SPEECH: 700, TEXT: 600}  # with the default models: see docs/benchmarks.md
_LOG_SECONDS = 30.0  # between the lines of progress that a log gets in place of a bar
_MAX_NAMES = 5


def _model(source: str, kind: str) -> Any:
    return typer.Option(
        MODEL_OPTIONS[source],
        metavar="NAME_OR_DIR",
        help=f"{kind} By default, the one that the library was last described with, or else {DEFAULT_MODELS[source]}.",
        rich_help_panel="Models",
    )


def describe(
    *,
    only: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="Describe only pictures, speech or text. May repeat.")
    ] = None,
    language: Annotated[
        str, typer.Option(metavar="NAME", help="The language of the speech, such as fr. By default it is detected.")
    ] = "",
    files: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Also look here for the files of the library's videos. May repeat."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be done and downloaded, and do nothing.")
    ] = False,
    picture_model: Annotated[str, _model(PICTURES, "A SigLIP or CLIP model.")] = "",
    speech_model: Annotated[str, _model(SPEECH, "A Whisper model.")] = "",
    text_model: Annotated[str, _model(TEXT, "A pair of PP-OCR models, as ONNX.")] = "",
    as_json: Json = False,
    selection: Selection,
    target: Target,
) -> None:
    """Recognise the pictures, speech and on-screen text of the library's videos, for `similar --text` and `find`.

    It skips what is done, and resumes if it was stopped. To install its packages, run: pip install '.\\[describe]'
    """
    sources = [name.strip().lower() for each in only or () for name in each.split(",")]
    if not DEFAULT_MODELS.keys() >= set(sources):
        raise typer.BadParameter(f"--only takes {', '.join(DEFAULT_MODELS)}")
    models = {PICTURES: picture_model, SPEECH: speech_model, TEXT: text_model}
    with target.open() as library:
        run = partial(library.describe, where=selection.filter(), models=models, language=language, files=files or ())
        results = plans = run(sources, dry_run=True)
        for plan in plans:
            if dry_run and as_json:
                print_json(plan)
            else:
                print(printable(_planned(plan)), file=sys.stdout if dry_run else sys.stderr)
        if not dry_run:
            results = []
            for source in (plan.source for plan in plans):
                with Bars(1) as bars, bars.bar(source) as on_progress:
                    on_progress = on_progress if sys.stderr.isatty() else _logging(source)
                    results += run(source, on_progress=on_progress, on_notice=lambda told_already: None)
                print_json(results[-1]) if as_json else print(printable(_finished(results[-1])))
    for result in results:
        _remark(result)
    if not dry_run and any(result.failed or result.without_file for result in results):
        raise typer.Exit(EXIT_FAILED if any(result.failed for result in results) else EXIT_INCOMPLETE)


def _planned(plan: Described) -> str:
    work = "nothing to do."
    if plan.videos:
        work = f"{_amount(plan)} to do with {plan.model}"
        is_measured = plan.model == DEFAULT_MODELS[plan.source]
        seconds = plan.duration / 3600 * _CPU_SECONDS_PER_HOUR[plan.source]
        work += f", in about {roughly(seconds)} of CPU time." if is_measured and seconds >= 60 else "."
    return f"{plan.source}: {work} {plan.download_notice}".rstrip()


def _finished(result: Described) -> str:
    return f"{result.source}: {f'described {_amount(result)}' if result.videos else 'nothing new'}."


def _amount(work: Described) -> str:
    return f"{counted(work.videos, 'video')} ({clock(work.duration)[:-4]})"


def _remark(result: Described) -> None:
    for name, cause in result.failed.items():
        complain(f"{name}: {result.source}: {cause.removeprefix(f'{name}: ')}")
    remedy = "Run `add` if it has moved or changed, or say where it is with --files."
    if result.without_file:
        complain(f"warning: speech needs the file, which is not at hand for {_some(result.without_file)}. {remedy}")
    if result.from_keyframes:
        complain(f"warning: only large text is found without the file, as for {_some(result.from_keyframes)}. {remedy}")


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + (f" and {len(names) - _MAX_NAMES:,} more" if names[_MAX_NAMES:] else "")


def _logging(source: str) -> OnProgress:
    began = logged = time.monotonic()
    first = 0.0

    def report(done: float, total: float) -> None:
        nonlocal began, logged, first
        if not first:  # the model has been loading, and an earlier run may have done a part
            began, first = time.monotonic(), done
        elif first < done < total and time.monotonic() > logged + _LOG_SECONDS:
            logged = time.monotonic()
            left = (logged - began) * (total - done) / (done - first)
            print(f"{source}: {done / total:.0%} done, about {roughly(left)} left.", file=sys.stderr)

    return report
