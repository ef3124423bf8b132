"""The input of the novelty models: stories in time order, with cached representations."""

from collections.abc import Iterable
from functools import cached_property
from operator import itemgetter

from rmir.novelty.options import NoveltyOptions
from rmir.novelty.term_matrix import (
    PriorStatistics,
    TermMatrix,
    build_term_matrix,
    compute_tf_idf,
    estimate_prior_statistics,
)
from rmir.novelty.vectors import DenseVectors, SparseVectors, StoryVectors
from rmir.progress import Progress
from rmir.storage.id_collisions import resolve_id_collisions
from rmir.storage.upsert import attach_sort_times
from rmir.story import Story
lazy from rmir.background.corpus import load_background
lazy from rmir.novelty.embeddings import embed_stories


class StoryStream:
    """`stories` in the processing order of `detect`, keeping the first version of each story."""

    def __init__(self, stories: Iterable[Story], progress: Progress) -> None:
        self.progress = progress
        progress.stage("Reading stories")
        stories_by_id: dict[str, tuple[float, Story]] = {}
        duplicate_count = 0
        for sort_time, story in attach_sort_times(resolve_id_collisions(stories)):
            duplicate_count += story.id in stories_by_id
            stories_by_id.setdefault(story.id, (sort_time, story))
        if duplicate_count:
            progress.note(f"Stories skipped because of a duplicate id: {duplicate_count:,}.")
        self.stories = [story for _, story in sorted(stories_by_id.values(), key=itemgetter(0))]
        self._dense_vectors: dict[str, StoryVectors] = {}

    def __len__(self) -> int:
        return len(self.stories)

    @cached_property
    def term_matrix(self) -> TermMatrix:
        return build_term_matrix(self.stories, self.progress)

    def get_vectors(self, options: NoveltyOptions) -> StoryVectors:
        """Return embeddings if `options.vectors` is set, and TF-IDF vectors otherwise."""
        if name := options.vectors:
            if name not in self._dense_vectors:
                self._dense_vectors[name] = DenseVectors(
                    embed_stories(self.stories, name, self.progress)
                )
            return self._dense_vectors[name]
        if options.background:
            prior, interval = (
                self._load_prior_statistics(options.background),
                options.update_every or 0,
            )
        else:
            prior, interval = estimate_prior_statistics(self.term_matrix), options.update_every or 1
        return SparseVectors(self.term_matrix, compute_tf_idf(self.term_matrix, prior, interval))

    def _load_prior_statistics(self, path: str) -> PriorStatistics:
        corpus = load_background(path)
        return PriorStatistics(
            corpus.story_count, corpus.get_document_frequencies(self.term_matrix.terms)
        )
