"""A large cluster's keywords come from a sample of its members, and its counts from all of them."""

import rmir
from rmir.pipeline import summarize

TEXT = "The Velmora harbour ferry Astrid sank in a storm and divers rescued passengers."


def test_sampled_summaries_equal_summaries_of_all_members(tmp_path, monkeypatch):
    stories = [
        {"id": n, "time": 1e9 + n, "title": "Ferry sinks", "text": TEXT + " Storm." * (n % 5)}
        | {"source": n % 97}
        for n in range(300)
    ]

    def compute_summaries(store_name):
        with rmir.open(tmp_path / store_name) as archive:
            archive.detect([*stories, rmir.SAMPLE])
            return archive.events(), archive.topics()

    monkeypatch.setattr(summarize, "_VECTOR_PAGE_SIZE", 64)
    events, topics = compute_summaries("sampled.db")
    assert (events[0].size, events[0].sources) == (300, 97)
    assert (events[0].end - events[0].start).total_seconds() == 299
    monkeypatch.setattr(summarize, "MAX_SAMPLED_MEMBERS", 10**6)
    assert compute_summaries("unsampled.db") == (events, topics)
