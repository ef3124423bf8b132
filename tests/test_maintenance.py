"""Store maintenance: info, copy, remove, and story updates. All stories are made up."""

import base64
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import MARCH_2026, generate_synthetic_stories, load_sample, write_jsonl

import rmir
from rmir.progress import Progress
from rmir.storage.factory import open_store
from rmir.transport.index_client import IndexClient

SENSITIVE_STORY = {
    "id": "secret",
    "time": MARCH_2026,
    "title": "Zyxwort heir Quillibet arrested",
    "text": "Zyxwort heir Quillibet was arrested at the Zyxwort estate, Quillibet's lawyer said.",
}
STORY_WITHOUT_TERMS = {"id": "wordless", "time": MARCH_2026, "title": "?!"}


def open_archive(location, suffix=""):
    return rmir.open(location.store, location.prefix + suffix)


def dump_archive(archive):
    info = archive.info()
    ids = [f"{level}{number}" for level in "et" for number in range(1, 9)]
    return (
        list(archive.export(text=True)),
        archive.events(),
        archive.topics(),
        [archive.show(cluster_id) for cluster_id in ids],
        (archive.totals(), info.settings, info.unrefined, info.start, info.end, info.notes),
    )


def read_raw_bytes(location):
    """Read all files or documents at `location`, lowercased and without NUL bytes."""
    if "://" not in location.store:
        data = b"".join(file.read_bytes() for file in Path(location.store).parent.glob("store.db*"))
    else:
        indices = f"{location.store}/{location.prefix}-*"
        urlopen(Request(f"{indices}/_refresh", method="POST")).close()
        with urlopen(f"{indices}/_search?size=5000") as response:
            sources = [hit.get("_source", {}) for hit in json.load(response)["hits"]["hits"]]
        blobs = [source[name] for source in sources for name in {"vector", "data"} & set(source)]
        data = json.dumps(sources).encode() + b"".join(map(base64.b64decode, blobs))
    return data.replace(b"\0", b"").lower()


@pytest.fixture(params=["sqlite_location", "server_location"])
def backend_location(request):
    return request.getfixturevalue(request.param)


def test_detection_on_copy_matches_original(proxy_location):
    stories = generate_synthetic_stories(240)
    undated = [{**story, "time": None} for story in stories[200:205]]
    with rmir.open("first.db") as original, open_archive(proxy_location) as server:
        original.detect([*stories[:120], STORY_WITHOUT_TERMS], settings={"event_breadth": 0.5})
        original.remove([row["id"] for row in original.show("e1").stories])
        original.detect(stories[120:160], online=True)
        original.index([*stories[180:200], *undated, *stories[160:180]])
        with closing(open_store("first.db")) as store, store.lock_for_writing():
            store.put_metadata("cursor", "feed", {"at": 7})

        assert original.copy(proxy_location.store, prefix=proxy_location.prefix).waiting == 45
        assert server.copy("back.db").notes == {"cursor": 1}
        with rmir.open("back.db") as round_trip:
            assert dump_archive(original) == dump_archive(server) == dump_archive(round_trip)
            for archive in (original, server, round_trip):
                archive.remove([stories[150]["id"], stories[170]["id"]])
                edited = [{**story, "time": MARCH_2026 - 9} for story in stories[159:162]]
                assert archive.detect([*edited, *stories[205:]]).updated == 3
            assert dump_archive(original) == dump_archive(server) == dump_archive(round_trip)
            assert (round_trip.totals().waiting, round_trip.show("e1").kind) == (0, "emptied")


def test_copy_is_atomic_and_never_overwrites(backend_location):
    class InterruptingProgress(Progress):
        def advance(self, story_count):
            raise KeyboardInterrupt

    with rmir.open("source.db") as source, open_archive(backend_location) as target:
        source.detect(load_sample())
        with (
            rmir.open("source.db", progress=InterruptingProgress()) as interrupted_source,
            pytest.raises(KeyboardInterrupt),
        ):
            interrupted_source.copy(backend_location.store, prefix=backend_location.prefix)
        for operation in (target.info, target.events, target.detect, lambda: target.copy("on.db")):
            with pytest.raises(rmir.StoreError, match=r"no store|not finished"):
                operation()

        source.copy(backend_location.store, prefix=backend_location.prefix)
        copied = dump_archive(target)
        assert copied == dump_archive(source)
        source.detect(SENSITIVE_STORY)
        for destination in (backend_location.store, "source.db"):
            with pytest.raises(rmir.StoreError, match="never overwrites"):
                source.copy(destination, prefix=backend_location.prefix)
        assert dump_archive(target) == copied


def test_remove_erases_text_and_keeps_ids_resolvable(backend_location):
    with open_archive(backend_location) as archive:
        archive.detect([*load_sample(), SENSITIVE_STORY])
        archive.index(
            [
                {**SENSITIVE_STORY, "text": SENSITIVE_STORY["text"] + " More."},
                {**SENSITIVE_STORY, "id": "waits"},
            ]
        )
        secret, [largest] = archive.show("secret"), archive.events(limit=1)
        medoid = next(
            row for row in archive.show(largest.id).stories if row["title"] == largest.name
        )
        rows = list(archive.export())
        assert b"zyxwort" in read_raw_bytes(backend_location)

        with pytest.raises(rmir.UnknownIdError, match="'typo'"):
            archive.remove(["secret", "typo"])
        assert archive.remove("secret", confirm=lambda prompt: False) is None
        removal = archive.remove(["secret", "waits", medoid["id"], "secret"])

        assert (removal.stories, removal.erased) == (3, True)
        assert removal.emptied_events == [secret.event.id]
        assert b"zyxwort" not in read_raw_bytes(
            backend_location
        ) and b"quillibet" not in read_raw_bytes(backend_location)
        assert list(archive.export()) == [
            row for row in rows if row["id"] not in ("secret", medoid["id"])
        ]
        assert (archive.totals().stories, archive.totals().waiting) == (len(load_sample()) - 1, 0)
        renamed = archive.show(largest.id).event
        assert (renamed.size, renamed.name != largest.name) == (largest.size - 1, True)

        store_options = ("--store", backend_location.store, "--prefix", backend_location.prefix)
        result = run_cli("show", secret.event.id, *store_options)
        assert result.status == 0 and "all removed" in result.out
        assert "all removed" in run_cli("events", "--topic", secret.topic.id, *store_options).err
        [readded] = archive.detect(SENSITIVE_STORY)
        assert readded["first"] and readded["event"] != secret.event.id

        archive.remove(row["id"] for row in archive.export())
        assert (archive.events(), archive.topics(), archive.info().start) == ([], [], None)
        assert archive.detect(load_sample()).new == len(load_sample())


def test_next_writer_completes_interrupted_removal(server_location, monkeypatch):
    delete_documents = IndexClient.delete_documents

    def delete_or_interrupt(index, keys, **options):
        if index.name.endswith("-events"):
            raise KeyboardInterrupt
        delete_documents(index, keys, **options)

    with open_archive(server_location) as archive:
        archive.detect([*load_sample()[:5], SENSITIVE_STORY])
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(IndexClient, "delete_documents", delete_or_interrupt)
            archive.remove("secret")
        archive.detect()
        assert b"zyxwort" not in read_raw_bytes(server_location)
        assert sum(event.size for event in archive.events()) == archive.totals().stories == 5


def test_open_reader_defers_erasure_to_next_write(sqlite_location):
    with open_archive(sqlite_location) as archive:
        archive.detect([*load_sample(), SENSITIVE_STORY])
        with closing(sqlite3.connect(sqlite_location.store)) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM stories")
            assert not archive.remove("secret").erased
        archive.detect()
        assert b"zyxwort" not in read_raw_bytes(sqlite_location)


def test_edited_story_is_updated_in_place(backend_location):
    corrected = json.loads(json.dumps(SENSITIVE_STORY).replace("Quillibet", "Marrowby"))
    corrected |= {"time": MARCH_2026 + 60, "desk": "crime"}
    now_with_terms = {**load_sample()[0], "id": "wordless"}
    with open_archive(backend_location) as archive:
        archive.detect([*load_sample(), SENSITIVE_STORY, STORY_WITHOUT_TERMS])
        before = archive.show("secret")

        indexing = archive.index([SENSITIVE_STORY, corrected, now_with_terms])
        assert (indexing.new, indexing.known, indexing.updated, indexing.waiting) == (0, 1, 2, 1)
        after = archive.show("secret")
        assert (after.story["text"], after.story["desk"]) == (corrected["text"], "crime")
        for name in ("event", "topic", "novelty", "first"):
            assert after.story[name] == before.story[name]
        assert after.event.name == after.topic.name == corrected["title"]
        assert "Marrowby" in after.event.keywords and "Quillibet" not in after.event.keywords
        assert after.event.start.timestamp() == MARCH_2026 + 60

        assert archive.detect([SENSITIVE_STORY, corrected, now_with_terms]).updated == 0
        assert archive.show("wordless").event == archive.show(load_sample()[0]["id"]).event
        assert archive.totals().stories == len(list(archive.export())) == len(load_sample()) + 2


def test_remove_all_keeps_store_with_longer_prefix(server_location):
    url, prefix = server_location.store, server_location.prefix
    urlopen(Request(f"{url}/{prefix}-mine", method="PUT")).close()
    with (
        open_archive(server_location) as short_prefix_archive,
        open_archive(server_location, "-stories") as long_prefix_archive,
    ):
        for archive in (short_prefix_archive, long_prefix_archive):
            archive.index(SENSITIVE_STORY)
        urlopen(
            Request(f"{url}/{prefix}-terms", method="DELETE")
        ).close()  # removal also handles a missing index
        assert short_prefix_archive.remove(all=True).stories == 1
        with pytest.raises(rmir.StoreError, match="no store"):
            short_prefix_archive.remove(all=True)
        assert long_prefix_archive.info().stories == 1
        long_prefix_archive.remove(all=True)
    with urlopen(f"{url}/{prefix}*/_alias") as response:
        assert list(json.load(response)) == [f"{prefix}-mine"]


def test_remove_requires_confirmation(monkeypatch):
    def set_terminal_input(text):
        terminal = io.StringIO(text)
        terminal.isatty = lambda: True
        monkeypatch.setattr("sys.stdin", terminal)

    run_cli("index", write_jsonl("a.jsonl", [SENSITIVE_STORY, STORY_WITHOUT_TERMS]))
    for invalid_args in (["secret"], ["--all"], ["--yes"], ["secret", "--all", "--yes"]):
        assert run_cli("remove", *invalid_args).status == 2
    set_terminal_input("\n")
    assert run_cli("remove", "--all").status == 1
    assert "Stories  2" in run_cli("info").out
    set_terminal_input("y\n")
    assert "Removed 1 story" in run_cli("remove", "secret").err
    assert run_cli("remove", "--all", "--yes", "--json").rows[0]["stories"] == 1
    assert [file.name for file in Path().iterdir()] == ["a.jsonl"]


def test_commands_reject_foreign_files_and_missing_paths_without_writing():
    for name in ("good.db", "newer.db"):
        run_cli("index", write_jsonl("news.jsonl", [SENSITIVE_STORY]), "--store", name)
    with closing(sqlite3.connect("newer.db")) as newer:
        newer.execute("PRAGMA user_version = 999")
    with closing(sqlite3.connect("foreign.db")) as foreign:  # with the WAL that a crash leaves
        foreign.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
        foreign.executescript("PRAGMA journal_mode = WAL; CREATE TABLE foreign_table (a)")

    def read_files():
        return {
            file.name: file.read_bytes()
            for file in Path().iterdir()
            if not file.name.endswith("-shm")
        }

    before = read_files()
    expected_errors = {
        "news.jsonl": "not an rmir",
        "foreign.db": "not an rmir",
        "newer.db": "Upgrade",
    }
    for name, message in (
        expected_errors | {"typo.db": "no store", "no/directory.db": "no store"}
    ).items():
        for args in (["info"], ["copy", "x.db"], ["remove", "a", "-y"], ["remove", "--all", "-y"]):
            result = run_cli(*args, "--store", name)
            assert result.status == 1 and message in result.err, (name, args)
    for name, message in expected_errors.items():
        assert message in run_cli("copy", name, "--store", "good.db").err
    assert read_files() == before


def test_edited_language_updates_filters(backend_location):
    with open_archive(backend_location) as archive:
        archive.detect(SENSITIVE_STORY | {"lang": "en"})
        assert archive.index(SENSITIVE_STORY | {"lang": "fr"}).updated == 1
        assert [len(archive.events(lang=lang)) for lang in ("en", "fr")] == [0, 1]


def test_kibana_does_not_count_removed_stories_as_undated(server_location):
    with open_archive(server_location) as archive:
        archive.index([SENSITIVE_STORY, STORY_WITHOUT_TERMS, {"title": "Made up, with no date"}])
        archive.remove("secret")
        assert archive.kibana(out="objects.ndjson").undated == 1


def test_remove_does_not_hold_lock_during_prompt():
    def write_and_confirm(prompt):
        with rmir.open() as writer:
            return writer.index(STORY_WITHOUT_TERMS).new == 1

    with rmir.open() as archive:
        archive.index(SENSITIVE_STORY)
        assert archive.remove("secret", confirm=write_and_confirm).stories == 1
        assert [row["id"] for row in archive.detect()] == ["wordless"]


def test_rerun_of_interrupted_removal_reports_it(backend_location, monkeypatch):
    def interrupt_removal(store):
        raise KeyboardInterrupt

    with open_archive(backend_location) as archive:
        *_, secret = archive.detect([*load_sample()[:3], SENSITIVE_STORY | {"time": "2027-01-01"}])
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("rmir.maintenance.prune_correction_log", interrupt_removal)
            archive.remove("secret")
        removal = archive.remove("secret", confirm=lambda prompt: True)
        assert (removal.stories, removal.erased, archive.info().notes) == (1, True, {})
        assert removal.emptied_events + removal.emptied_topics == [secret["event"], secret["topic"]]
        assert b"zyxwort" not in read_raw_bytes(backend_location)
        with pytest.raises(rmir.UnknownIdError, match="already removed"):
            archive.remove("secret")
