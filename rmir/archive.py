"""The Python interface: `rmir.open` and the `Archive` that it returns.

Each method implements the command of the same name by calling a feature package. The method and
parameter names are documented in docs/python.md.
"""

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import Self, Unpack

from rmir.briefing.options import BriefingOptions
from rmir.browse.display_time import DisplayTimezone, convert_times
from rmir.browse.filters import EventQuery, ListingQuery
from rmir.ids import IdArgument
from rmir.novelty.options import NoveltyArguments
from rmir.progress import Progress
from rmir.results import (
    Evaluation,
    Event,
    Indexing,
    Info,
    Removal,
    Row,
    Timeline,
    Topic,
    Tuning,
    View,
)
from rmir.search.options import SearchOptions
from rmir.selection.options import ExportOptions, ReportOptions
from rmir.storage.context import ArchiveContext
from rmir.storage.records import Level, Totals
from rmir.storage.row_results import Detection, Export
from rmir.tracking.results import Match, Track
from rmir.transport.credentials import CredentialResolver, ServerOptions
from rmir.utils.parameters import accept_fields
from rmir.watch.options import WatchArguments
from rmir.writers.output import PathName
from rmir.writers.tabular import ResultList
lazy from rmir.background.comparison import BackgroundCandidate, BackgroundSummary
lazy from rmir.briefing.results import Briefing
lazy from rmir.briefing.runner import run_briefing
lazy from rmir.browse.listing import list_events, list_topics
lazy from rmir.browse.timeline import build_store_timeline
lazy from rmir.browse.views import build_view
lazy from rmir.corrections.explain import explain_story
lazy from rmir.corrections.results import Corrected, Explanation
lazy from rmir.corrections.runner import run_merge, run_move, run_rename, run_split
lazy from rmir.evaluation.evaluator import Evaluator
lazy from rmir.export import run_export
lazy from rmir.kibana.runner import run_kibana_setup
lazy from rmir.kibana.setup import KibanaSetup
lazy from rmir.linking.runner import run_linking
lazy from rmir.maintenance import copy_store, get_store_info, run_removal
lazy from rmir.novelty.experiments import ExperimentRun
lazy from rmir.novelty.runner import run_novelty, run_thesis
lazy from rmir.pipeline.background_jobs import build_background, compare_backgrounds
lazy from rmir.pipeline.inputs import Sources
lazy from rmir.pipeline.jobs import run_detection, run_indexing
lazy from rmir.readers.options import Reading
lazy from rmir.readers.pairs import PairInputs
lazy from rmir.readers.reader import Inputs, Reader
lazy from rmir.report.results import Report
lazy from rmir.report.runner import run_report
lazy from rmir.search.results import Hits
lazy from rmir.search.searcher import search_store
lazy from rmir.segmentation.runner import run_segmentation
lazy from rmir.settings import SettingsSource, merge_settings
lazy from rmir.storage.protocol import Store
lazy from rmir.tracking.runner import run_track_removal, run_tracking
lazy from rmir.tracking.tracks import list_tracks
lazy from rmir.training.runner import run_tuning
lazy from rmir.translation.glossary import run_glossary
lazy from rmir.watch.alerts import Alert
lazy from rmir.watch.runner import run_watch


def open_archive(
    store: PathName | None = None,
    prefix: str | None = None,
    *,
    progress: Progress | None = None,
    **options: Unpack[ServerOptions],
) -> Archive:
    """Open a store. It is created when stories are first added to it.

    Args:
        store: A file path or a server URL. Defaults to $RMIR_STORE, then "rmir.db".
        prefix: The index name prefix on a server. Defaults to $RMIR_PREFIX, then "rmir".
        progress: Receives progress updates and messages. By default nothing is printed.
        options: Server options: `api_key`, `user`, `password`, `ca_file`, `timeout`, `retry_for`,
            `shards` and `replicas`. Each defaults to an environment variable, like $RMIR_API_KEY.
    """
    location = os.fspath(store or get_environment_store() or "rmir.db")
    prefix = prefix or os.environ.get("RMIR_PREFIX") or "rmir"
    resolver = CredentialResolver(options)
    context = ArchiveContext(location, prefix, progress or Progress(), resolver)
    if store:
        context.store.close()  # validates the arguments; a store reconnects on demand
    return Archive(context)


def get_environment_store() -> str | None:
    """Return $RMIR_STORE, or None if it is unset."""
    return os.environ.get("RMIR_STORE")


class Archive:
    """Stories with their events and topics. Use it in a `with` block, or call `close`.

    In every method, `reading` holds the input parsing options that cannot be inferred, and
    `out` is a .jsonl, .csv or .xlsx path, or "-" for standard output, unless stated otherwise.
    `timezone` is the zone of the result's times and of dates in filters. It defaults to
    $RMIR_TIMEZONE, then UTC.
    """

    def __init__(self, context: ArchiveContext) -> None:
        self._context = context
        self._progress = context.progress

    @property
    def _store(self) -> Store:
        return self._context.store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection to the store."""
        self._context.close()

    # Detection

    def index(self, stories: Sources, *, reading: Reading | None = None) -> Indexing:
        """Store stories as pending for `detect`. If one cannot be read, none is stored.

        `stories` is a path, a dict, a DataFrame, an index URL, a `SearchIndex`, or an iterable
        of those.
        """
        return run_indexing(self._context, stories, reading)

    def detect(
        self,
        stories: Sources | None = None,
        *,
        online: bool = False,
        settings: SettingsSource = None,
        background: PathName | None = None,
        out: PathName | None = None,
        reading: Reading | None = None,
    ) -> Detection:
        """Store `stories`, assign every pending story an event and a topic, and refine.

        Args:
            online: Skip the retrospective pass, so that no earlier story is reassigned.
            settings: A `Settings`, a dict or a JSON file path. The first run fixes a store's.
            background: A file from `background_build`, with a new store's initial term counts.
            out: Receives the rows of the result.
        """
        return run_detection(
            self._context,
            stories,
            online=online,
            settings=settings,
            background=background,
            out=out,
            reading=reading,
        )

    @accept_fields(WatchArguments)
    def watch(self, arguments: WatchArguments) -> Generator[Alert]:
        """Process stories as they arrive, and yield new events and track matches.

        It runs only while the result is iterated, and ends when every source is a closed pipe.
        `online`, `settings` and `background` are as in `detect`.

        Args:
            sources: Files, directories, feed URLs, OPML files, or "-" for standard input.
            min_novelty: The minimum novelty of an alert, from 0 to 1.
            all: Also yield the stories that do not start an event.
            tracks_only: Yield only track matches.
            refine_every: Seconds between retrospective passes.
            every: Seconds between requests to each feed.
            feed_timeout: The timeout of one feed request, in seconds.
            once: End after reading the current contents of the sources.
            stop: Ends the iteration when set.
        """
        return run_watch(self._context, arguments)

    # Queries

    @accept_fields(BriefingOptions)
    def build_briefing(self, options: BriefingOptions) -> Briefing:
        """Return the `limit` most widely reported events of the `window` days that end at `at`.

        Each has a story in that period that matches `query`, `source` and `lang`. `out` is an
        .md, .html or .atom path, with the heading `title` and template text in `language`.
        """
        return run_briefing(self._context, options)

    @accept_fields(EventQuery)
    def events(self, query: EventQuery) -> ResultList[Event]:
        """List events, only those of `topic` if it is set. Other parameters are as in `topics`."""
        events = list_events(self._store, query, query.topic, self._progress)
        return ResultList(convert_times(events, query.timezone))

    @accept_fields(ListingQuery)
    def topics(self, query: ListingQuery) -> ResultList[Topic]:
        """List at most `limit` topics, in descending order of `sort`: size, heat or time.

        Each has at least `min_size` stories, with one between `since` and `until`, one from
        `source` and one in `lang`. `new` selects the topics that the last run started. Heat is
        measured over the `window` days that end at `at`, by default the newest story's time.
        """
        return ResultList(
            convert_times(list_topics(self._store, query, self._progress), query.timezone)
        )

    def timeline(self, bins: int = 60) -> Timeline:
        """Return a histogram of story times, in at most `bins` bins of whole hours or days."""
        return build_store_timeline(self._store, bins)

    def show(
        self,
        id: str,
        *,
        limit: int | None = None,
        story: bool = False,
        timezone: DisplayTimezone = None,
    ) -> View:
        """Return the event, topic or story `id`, with at most `limit` stories or events.

        A merged id resolves to its canonical id. `story` treats an id like "e12" as a story id.
        """
        return convert_times(build_view(self._store, str(id), limit, story=story), timezone)

    def totals(self) -> Totals:
        """Return the counts of stories, pending stories, events and topics."""
        return self._store.get_totals()

    @accept_fields(SearchOptions)
    def search(self, options: SearchOptions) -> Hits:
        """Return the top `limit` matches of `query` by `sort`, as hits of the kind `level`.

        The query may have "a phrase", a OR b, and -word. One story must satisfy it and `since`,
        `until`, `source` and `lang`. `widen` expands it with terms that the best matches share.
        """
        return convert_times(search_store(self._store, options, self._progress), options.timezone)

    # Output

    @accept_fields(ExportOptions)
    def export(self, options: ExportOptions) -> Export:
        """Return a row for every story, event or topic, by `level`, and write them to `out`.

        Stories are in stream order, with their full text if `text`. Clusters are largest first.
        The filters, `query`, `topic` and `track` select stories, and the clusters that have one.
        """
        return run_export(self._context, options)

    @accept_fields(ReportOptions)
    def report(self, options: ReportOptions) -> Report:
        """Build a self-contained report with the heading `title`, on the stories as in `export`.

        With `query`, `topic` or `track`, it is a dossier of those stories' events and sources.

        Args:
            out: An .html or .md path. If it is None, the result's `text` is Markdown.
            outline: A Markdown file of headings, under which cited passages are collected.
            language: The language of the template text, "en" or "zh".
            limit: The maximum number of topics, of a dossier's events or, with `outline`, of
                events per heading.
        """
        return run_report(self._context, options)

    def kibana(self, url: str | None = None, *, out: PathName | None = None) -> KibanaSetup:
        """Install the data views, saved searches and dashboards, replacing earlier versions.

        `url` is Kibana's. It defaults to $RMIR_KIBANA, then to port 5601 for a store on localhost.
        With `out`, an .ndjson path, the objects are written there and Kibana is not contacted.
        """
        return run_kibana_setup(self._context, url, out)

    # Corrections

    def explain(self, story: str | int, *, timezone: DisplayTimezone = None) -> Explanation:
        """Return the single-pass decision for the story id `story`, and its later changes."""
        return convert_times(explain_story(self._store, str(story)), timezone)

    def merge(self, *ids: str | Iterable[str]) -> Corrected:
        """Merge the events, or topics, `ids` into the first. The other ids then resolve to it."""
        return run_merge(self._context, ids)

    def move(
        self, stories: IdArgument, to: str | None = None, *, new: bool = False, events: bool = False
    ) -> Corrected:
        """Move the story ids `stories` to the event `to`, or to a new event in the topic `to`.

        With `new` instead of `to`, they start an event in the first story's topic.
        Event ids in place of `stories` move whole events, with their ids, to the topic `to`.
        An id that names both a story and an event is the story's, unless `events` is set.
        """
        return run_move(self._context, stories, to, new=new, events=events)

    def split_topic(self, *events: str | Iterable[str]) -> Corrected:
        """Move the event ids `events` to a new topic, and return it. The events keep their ids."""
        return run_split(self._context, events)

    def rename(self, id: str, name: str | None = None, *, reset: bool = False) -> Corrected:
        """Set the `name` of the event or topic `id`. `reset` restores the automatic name."""
        return run_rename(self._context, id, name, reset=reset)

    def glossary(
        self, pairs: PathName | Mapping[str, str] | None = None, *, clear: bool = False
    ) -> dict[str, str]:
        """Return the store's glossary: English forms by Simplified Chinese word.

        `pairs`, a two-column file or a mapping, is added first. `clear` removes the earlier pairs.
        """
        return run_glossary(self._context, pairs, clear=clear)

    # Tracking

    def track(
        self,
        name: str,
        stories: IdArgument = (),
        *,
        about: str | None = None,
        yes: IdArgument = (),
        no: IdArgument = (),
        threshold: float | None = None,
        lang: str | None = None,
    ) -> ResultList[Match]:
        """Return the stories that match the track `name`, in stream order.

        One to four example `stories`, or the description `about`, create the track and save it.
        `yes` and `no` are relevance feedback: ids of on-topic and off-topic stories.
        `threshold`, the minimum score, is saved with the track. It is 0.5 until it is set.
        `lang` limits this result to the stories in one language.
        """
        return ResultList(
            run_tracking(
                self._context,
                name,
                stories,
                about=about,
                yes=yes,
                no=no,
                threshold=threshold,
                lang=lang,
            )
        )

    def tracks(self) -> ResultList[Track]:
        """List the saved tracks, sorted by name."""
        return ResultList(list_tracks(self._store))

    def drop_track(self, name: str) -> None:
        """Delete the track `name`. Its stories stay in the store."""
        run_track_removal(self._context, name)

    # Scoring and evaluation

    def link(
        self,
        pairs: PairInputs,
        *,
        texts: bool = False,
        out: PathName | None = None,
        reading: Reading | None = None,
    ) -> ResultList[Row]:
        """Return a row for each of `pairs`, in order: `a`, `b`, `score` (0 to 1) and `linked`.

        A pair is `{"a", "b"}` or a tuple: two story ids or, with `texts`, two texts.
        """
        return ResultList(run_linking(self._context, pairs, texts=texts, out=out, reading=reading))

    @accept_fields(NoveltyArguments)
    def novelty(self, arguments: NoveltyArguments) -> ResultList[Row]:
        """Return the `id` and `novelty` of each of `stories`, scored by `model` in time order.

        A score depends only on earlier stories, and the store is not used. The model parameters
        are the options of `rmir novelty`, and None selects the default.
        """
        return ResultList(run_novelty(self._context, arguments))

    def thesis(
        self,
        labelled: Inputs,
        *,
        label: str = "label",
        background: PathName | None = None,
        vectors: PathName | None = None,
        plot: PathName | None = None,
        reading: Reading | None = None,
    ) -> ResultList[ExperimentRun]:
        """Run the first story experiments of Wang's thesis on the stream `labelled`.

        `label` is the label field, and `plot` receives the DET curves. `background` and `vectors`
        are as in `novelty`.
        """
        return ResultList(
            run_thesis(
                self._context,
                labelled,
                label=label,
                background=background,
                vectors=vectors,
                plot=plot,
                reading=reading,
            )
        )

    def segment(
        self,
        transcripts: Inputs,
        *,
        breadth: float = 0.0,
        out: PathName | None = None,
        reading: Reading | None = None,
    ) -> ResultList[Row]:
        """Segment `transcripts` into stories that `detect` accepts. The store is not used.

        A transcript is a text file, or a row of any input that `detect` reads, such as
        {"text": ...}. A positive `breadth` gives fewer, longer stories, and a negative one more.
        """
        return ResultList(
            run_segmentation(self._context, transcripts, breadth=breadth, out=out, reading=reading)
        )

    def background_build(
        self, stories: Inputs, out: PathName, *, reading: Reading | None = None
    ) -> BackgroundSummary:
        """Count the terms of `stories` into the background file `out`. The store is not used."""
        return build_background(self._context, stories, out, reading)

    def background_compare(
        self,
        target: Inputs,
        candidates: PathName | Iterable[PathName] | Mapping[str, Inputs],
        *,
        reading: Reading | None = None,
    ) -> ResultList[BackgroundCandidate]:
        """Rank `candidates` as backgrounds for `target`, best first. The store is not used.

        Each is a background file or stories. A dict maps names to candidates.
        """
        return ResultList(compare_backgrounds(target, candidates, reading, self._progress))

    def evaluate(
        self,
        labelled: Inputs,
        *,
        label: str | None = None,
        judgments: PathName | Sequence[PathName] = (),
        level: Level | None = None,
        results: Inputs | None = None,
        plot: PathName | None = None,
        texts: bool = False,
        online: bool = False,
        settings: SettingsSource = None,
        reading: Reading | None = None,
    ) -> ResultList[Evaluation]:
        """Measure accuracy on each file of `labelled` stories or pairs.

        Stories are detected in a temporary store, with `online` and `settings` as in `detect`.
        Pairs are linked against this store, with `texts` as in `link`.

        Args:
            label: The label field.
            judgments: TDT relevance files that supply the labels. The inputs are then one corpus.
            level: The level to score, or None for both.
            results: Existing output of `detect` or `link`, to score instead of a new run.
            plot: Receives the DET curves.
        """
        evaluator = Evaluator(
            context=self._context,
            progress=self._progress,
            label=label,
            judgments=[judgments] if isinstance(judgments, str | os.PathLike) else judgments,
            level=level,
            results=results,
            online=online,
            settings=merge_settings(settings),
            texts=texts,
            reader=Reader(reading, self._progress),
        )
        return ResultList(evaluator.evaluate(labelled, plot))

    def tune(
        self,
        labelled: Inputs,
        *,
        label: str = "label",
        level: Level = "event",
        out: PathName | None = None,
        reading: Reading | None = None,
    ) -> Tuning:
        """Fit `level` to the field `label` of the stories `labelled`.

        `out` is a .json path that receives the settings, for `detect`.
        """
        return run_tuning(
            self._context, labelled, label=label, level=level, out=out, reading=reading
        )

    # Maintenance

    def info(self) -> Info:
        """Return the store's counts, size and settings."""
        return get_store_info(self._store)

    def copy(self, to: PathName, *, prefix: str | None = None) -> Info:
        """Copy the store to `to`, a new file or a server URL, and return the copy's `info`.

        `prefix` defaults to this store's. Detection continues identically in the copy.
        """
        return copy_store(self._context, to, prefix)

    def remove(
        self,
        ids: IdArgument = (),
        *,
        all: bool = False,
        confirm: Callable[[str], bool] | None = None,
    ) -> Removal | None:
        """Permanently remove the stories `ids`, or with `all` the whole store.

        `confirm` is first called with a prompt. If it returns False, nothing is removed and the
        result is None.
        """
        return run_removal(self._context, ids, remove_all=all, confirm=confirm)
