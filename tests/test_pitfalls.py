"""Failure modes known from other clustering tools. All stories are made up."""

import random
import re

import pytest
from support.command import isolated_directory, run_cli_process  # noqa: F401
from support.news import DAY, MARCH_2026, filter_sample, get_partition, load_sample, write_jsonl

import rmir

HAN = re.compile("[\u4e00-\u9fff]")

OBITUARY_TITLES = [
    "Novelist Corwin Ashgrove dies at 88",
    "Corwin Ashgrove, author of The Salt Road, is dead",
    "Tributes paid to writer Corwin Ashgrove after his death",
    "Salt Road novelist Ashgrove has died, aged 88",
    "Readers mourn Corwin Ashgrove, prize-winning novelist",
    "Family announces death of author Corwin Ashgrove, 88",
]

# Each tuple of keywords selects the sample stories of one event.
EVENT_KEYWORDS = [
    ("Quillfeather",),
    ("Kestrel Bay",),
    ("Zephyrine",),
    ("Cape Orrin",),
    ("五号线",),
    ("竹简", "竹簡"),
    ("祁晚棠",),
]


@pytest.fixture
def archive():
    with rmir.open() as archive:
        yield archive


@pytest.mark.parametrize("online", [True, False])
def test_paraphrases_in_separate_batches_form_one_event(archive, online):
    distractors = load_sample()
    for index, title in enumerate(OBITUARY_TITLES):
        batch = distractors[index * 3 : index * 3 + 3]
        obituary = {"id": f"death-{index}", "title": title, "time": batch[-1]["time"]}
        archive.detect([*batch, obituary], online=online)
    assert {f"death-{index}" for index in range(6)} in get_partition(archive.export())


def test_detection_returns_each_input_id_once(archive):
    stories = [*load_sample(), {"id": "blank", "text": ""}, load_sample()[0]]
    detection = archive.detect(stories)
    assert sorted(row["id"] for row in detection) == sorted({story["id"] for story in stories})
    assert (detection.new, detection.known, detection.wordless) == (len(stories) - 1, 1, 1)


def test_incremental_run_resolves_old_ids_and_flags_new_events(archive):
    monday = list(
        archive.detect([story for story in load_sample() if story["time"].startswith("2026-03-02")])
    )
    tuesday = list(
        archive.detect([story for story in load_sample() if story["time"].startswith("2026-03-03")])
    )
    current_rows = {row["id"]: row for row in archive.export()}
    for row in monday:
        assert archive.show(row["event"]).event.id == current_rows[row["id"]]["event"]
        assert archive.show(row["topic"]).topic.id == current_rows[row["id"]]["topic"]
    new_events = {row["event"] for row in tuesday} - {row["event"] for row in monday}
    assert new_events
    assert new_events <= {row["event"] for row in tuesday if row["first"]}


def test_restart_preserves_ids_and_names(archive):
    for part in (load_sample()[:25], load_sample()[25:]):
        result = run_cli_process(
            "detect", write_jsonl("part.jsonl", part), "--online", "--store", "parts.db"
        )
        assert result.status == 0, result.err
    archive.detect(load_sample(), online=True)
    with rmir.open("parts.db") as restarted:
        assert restarted.events() == archive.events()
        assert restarted.topics() == archive.topics()


@pytest.mark.parametrize("outlets", [["云汀晚报"], ["星嶼時報"], ["云汀晚报", "星嶼時報"]])
def test_chinese_clusters_get_chinese_names_and_keywords(archive, outlets):
    stories = [story for story in load_sample() if story["source"] in outlets]
    archive.detect(stories)
    source_text = "".join(story["title"] + story["text"] for story in stories)
    assert archive.events()
    for cluster in archive.events() + archive.topics():
        assert HAN.search(cluster.name)
        assert any(HAN.search(word) for word in cluster.keywords)
        assert all(word in source_text for word in cluster.keywords)


def test_unsegmented_chinese_titles_yield_word_length_keywords(archive):
    titles = [
        "沙漠光伏电站正式并网发电",
        "少年棋手夺得围棋名人头衔",
        "社区食堂推出老年人送餐服务",
        "新品种耐盐水稻试种成功",
        "考古队公布古墓发掘成果",
    ]
    archive.detect({"title": title} for title in titles)
    assert len(archive.events()) == 5
    for event in archive.events():
        assert len(event.keywords) >= 2
        assert all(len(word) <= 4 for word in event.keywords)


def test_stories_without_terms_are_unassigned(archive):
    texts = ["", " \n\t\u3000", "?!... —。，", "the of and it was", "的 了 是"]
    blanks = [{"id": f"blank-{index}", "text": text} for index, text in enumerate(texts * 2)]
    detection = archive.detect([*filter_sample("Zephyrine"), *blanks])
    rows = [row for row in detection if row["id"].startswith("blank")]
    assert detection.wordless == len(rows) == 10
    assert {(row["event"], row["topic"], row["novelty"], row["first"]) for row in rows} == {
        (None, None, None, False)
    }
    assert sum(event.size for event in archive.events()) == 2


def test_event_name_is_title_of_a_member(archive):
    text = "The ferry to Skarrow was cancelled as gales closed the harbour, stranding passengers."
    archive.detect(
        [
            {"id": "march", "time": MARCH_2026, "title": "Gales stop ferry", "text": text},
            {"id": "july", "time": MARCH_2026 + 130 * DAY, "title": "No sailings", "text": text},
            *load_sample(),
        ]
    )
    for event in archive.events():
        members = archive.show(event.id).stories
        assert event.name in [row["title"] for row in members]
        assert len(members) == event.size


@pytest.mark.parametrize("count", [0, 1, 2, 10])
def test_small_input_yields_valid_result(archive, count):
    rows = list(archive.detect(load_sample()[:count]))
    assert len(rows) == count
    assert all(0 <= row["novelty"] <= 1 for row in rows)
    assert {row["event"] for row in rows} == {event.id for event in archive.events()}
    assert sum(topic.size for topic in archive.topics()) == count


def test_exact_duplicates_form_one_named_event(archive):
    story = filter_sample("Zephyrine")[0]
    archive.detect(story | {"id": f"copy-{index}"} for index in range(51))
    [event] = archive.events()
    assert (event.size, event.name) == (51, story["title"])
    assert event.keywords


def test_disjoint_vocabulary_starts_new_event(archive):
    texts = ["otters raid salmon farm", "otters raid trout pond", "parliament debates budget"]
    rows = [row for text in texts for row in archive.detect({"text": text})]
    assert rows[2]["first"]
    assert rows[2]["event"] not in {rows[0]["event"], rows[1]["event"]}
    assert rows[2]["novelty"] > rows[1]["novelty"]


def test_result_is_independent_of_row_order_with_distinct_times(archive):
    stories = list({story["time"]: story for story in load_sample()}.values())
    shuffled = random.Random(1).sample(stories, len(stories))
    with rmir.open("shuffled.db") as shuffled_archive:
        assert list(shuffled_archive.detect(shuffled)) == list(archive.detect(stories))


def test_similar_events_get_discriminative_keywords(archive):
    rows = {row["title"]: row for row in archive.detect(load_sample())}
    velmora = archive.show(rows["Velmora quake flattens homes before dawn"]["event"]).event
    orrin = archive.show(rows["No tsunami risk after Cape Orrin tremor"]["event"]).event
    assert velmora.name != orrin.name
    assert "Velmora" in set(velmora.keywords) - set(orrin.keywords)
    assert "Orrin" in set(orrin.keywords) - set(velmora.keywords)


def test_assignment_includes_score_and_threshold(archive):
    detection = archive.detect(load_sample())
    assert {row["threshold"] for row in detection} == {detection.threshold}
    assert {row["first"] for row in detection} == {True, False}
    assert all(row["first"] == (row["score"] <= row["threshold"]) for row in detection)


def test_chinese_detection_does_not_write_to_temporary_directory(tmp_path):
    temporary_directory = tmp_path / "shared"
    temporary_directory.mkdir(mode=0o555)
    input_path = write_jsonl("news.jsonl", filter_sample("竹简", "竹簡"))
    result = run_cli_process("detect", input_path, "--json", TMPDIR=str(temporary_directory))
    assert sum(topic["size"] for topic in result.rows) == 3
    assert "Traceback" not in result.err
    assert list(temporary_directory.iterdir()) == []  # root can write despite the mode


@pytest.mark.parametrize("words", EVENT_KEYWORDS, ids=lambda words: words[0])
def test_default_settings_cluster_full_text_in_both_languages(archive, words):
    assert {story["id"] for story in filter_sample(*words)} in get_partition(
        archive.detect(load_sample())
    )


def test_default_settings_cluster_headlines_in_both_languages(archive):
    events = [
        OBITUARY_TITLES[:3],
        ["Zephyrine recalls Glide scooters", "Battery fires prompt Zephyrine scooter recall"],
        ["台风青鸾登陆澜州 十万人转移", "颱風青鸾登陸瀾州沿海", "澜州十万居民因台风青鸾转移"],
        ["青崖县古墓出土八百枚竹简", "八百枚医方竹简在青崖古墓出土"],
    ]
    headlines = [{"id": title, "title": title} for titles in events for title in titles]
    random.Random(1).shuffle(headlines)
    assert get_partition(archive.detect(headlines)) == set(map(frozenset, events))


def test_earthquakes_in_different_locations_form_separate_topics(archive):
    topics = {row["id"]: row["topic"] for row in archive.detect(load_sample())}
    velmora_topics, orrin_topics = (
        {topics[story["id"]] for story in filter_sample(keyword)}
        for keyword in ("Velmora", "Orrin")
    )
    assert len(velmora_topics) == len(orrin_topics) == 1
    assert velmora_topics != orrin_topics
