"""Compiles the detector in worker processes on a first run, while the caller builds word tables.

numba compiles under a global lock, so threads cannot help. A worker runs its task on placeholder
data, which fills the cache on disk. If it fails, the caller compiles those functions itself.
"""

import gc
import sys

import numpy as np

from rmir.analysis.normalization import to_code_points
from rmir.analysis.scanner import TOKEN
from rmir.analysis.tokenizer import TokenizedText
from rmir.detection.agglomerative import AgglomerativeClusterer
from rmir.detection.detector import Detector
from rmir.detection.keywords import describe_clusters
from rmir.detection.partition import build_partition
from rmir.detection.single_pass import run_single_pass
from rmir.index.boilerplate import remove_boilerplate
from rmir.index.inverted_index import find_earlier_neighbors
from rmir.index.knn_graph import build_directed_graph, build_undirected_graph
from rmir.index.records import VECTOR, Vectors
from rmir.index.term_statistics import SEGMENT_ENTRY, unpack_statistics
from rmir.index.term_weighting import weight_terms
from rmir.utils.cache import get_cache_directory
from rmir.utils.jit_cache import start_compiler_process
from rmir.utils.parallel import get_thread_count

_STORY_COUNT = 16  # enough for a cluster that retrieves candidates


def _create_vectors() -> Vectors:
    vectors = np.zeros(_STORY_COUNT, VECTOR)
    vectors["size"] = vectors["length"] = vectors["inverse_norm"] = 1
    vectors["terms"][:, 0] = vectors["weights"][:, 0] = vectors["counts"][:, 0] = 1
    return vectors


def _compile_detection() -> None:
    vectors, detector, ids = _create_vectors(), Detector(), np.zeros(_STORY_COUNT, np.int32)
    graph = build_undirected_graph(vectors)
    levels = run_single_pass(vectors, graph, ids[:0], ids[:0], detector.join_classifiers)
    detector.compute_novelty(*levels)
    clusterer, is_active = AgglomerativeClusterer(vectors, graph), np.ones(_STORY_COUNT, np.bool_)
    clusterer.merge_clusters(ids, is_active, detector.merge_classifiers[0])
    describe_clusters(vectors, build_partition(ids), np.zeros(1, np.int32), build_partition(ids))


def _compile_indexing() -> None:
    text = TokenizedText(to_code_points(""), np.zeros(0, TOKEN), np.zeros(0, np.int64))
    remove_boilerplate(text, np.zeros(0, SEGMENT_ENTRY))
    weight_terms(text, unpack_statistics(b""), np.zeros(0, VECTOR), True)
    vectors = _create_vectors()
    build_directed_graph(vectors, find_earlier_neighbors(vectors, 0))


# By descending compile time: the task, and the prefixes of the modules that it compiles.
_TASKS = {
    "detection": (_compile_detection, ("rmir.detection",)),
    "indexing": (_compile_indexing, ("rmir.index",)),
}


def start_precompilation() -> bool:
    """Start a worker for each task that has never finished; return whether any was started."""
    names = list(_TASKS)[: get_thread_count() - 1]
    names = [name for name in names if not (get_cache_directory() / f"{name}.done").exists()]
    return (
        sum(start_compiler_process(["-m", __name__, name], _TASKS[name][1]) for name in names) > 0
    )


if __name__ == "__main__":
    gc.disable()
    _TASKS[sys.argv[1]][0]()
    (get_cache_directory() / f"{sys.argv[1]}.done").touch()
    gc.freeze()  # Otherwise the exit would collect numba's objects.
