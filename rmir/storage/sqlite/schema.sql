-- Large values are written once; frequently updated columns are in narrow tables.
-- Table and column names are part of the store format. `arrival` is a sequence number.

-- One row. The counts are cached here because count(*) scans a whole table.
CREATE TABLE checkpoint (
    state TEXT NOT NULL,  -- StoreState, as JSON
    stories INTEGER NOT NULL,
    waiting INTEGER NOT NULL,
    events INTEGER NOT NULL,
    topics INTEGER NOT NULL,
    longest REAL NOT NULL,  -- upper bound on any cluster's duration, in seconds
    unerased INTEGER NOT NULL  -- whether removed text may remain in free pages or the WAL
);
INSERT INTO checkpoint VALUES ('{}', 0, 0, 0, 0, 0, 0);

-- One row: the serialized term statistics.
CREATE TABLE term_counts (counts BLOB NOT NULL);
INSERT INTO term_counts VALUES (x'');

CREATE TABLE stories (
    number INTEGER PRIMARY KEY,  -- input order
    id TEXT NOT NULL UNIQUE,
    time REAL,
    title TEXT NOT NULL,
    source TEXT NOT NULL,
    url TEXT NOT NULL,
    lang TEXT NOT NULL,
    extra TEXT NOT NULL,
    text TEXT NOT NULL  -- last, so the other columns are read without it
);

-- The queue of pending stories.
CREATE TABLE waiting (
    sort_time REAL NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (sort_time, number)
) WITHOUT ROWID;

-- Assignments and online scores.
CREATE TABLE entries (
    arrival INTEGER PRIMARY KEY,
    time REAL,
    event INTEGER NOT NULL,  -- event and topic are 0 if the story has no terms
    topic INTEGER NOT NULL,
    novelty REAL,
    score REAL,
    first INTEGER NOT NULL,
    number INTEGER UNIQUE  -- key in stories; NULL for a tombstone
);
CREATE INDEX entries_by_event ON entries (event);
CREATE INDEX entries_by_topic ON entries (topic);
CREATE INDEX entries_by_time ON entries (time) WHERE time IS NOT NULL;

-- Change log of edited and removed stories, which the full-text index replays.
-- `stamp` is a nonce that distinguishes this store from earlier ones at the same path.
CREATE TABLE changes (
    number INTEGER PRIMARY KEY,
    arrival INTEGER,
    stamp INTEGER NOT NULL DEFAULT (random())
);
INSERT INTO changes (number) VALUES (0);
CREATE TRIGGER story_edited AFTER UPDATE OF title, text ON stories
WHEN old.title != new.title OR old.text != new.text BEGIN
    INSERT INTO changes (arrival) SELECT arrival FROM entries WHERE number = new.number;
END;
CREATE TRIGGER story_removed AFTER UPDATE OF number ON entries BEGIN
    INSERT INTO changes (arrival) VALUES (new.arrival);
END;

-- One row per batch: the count of assigned stories so far, and their maximum time.
CREATE TABLE horizons (arrivals INTEGER PRIMARY KEY, latest REAL NOT NULL);
INSERT INTO horizons VALUES (0, -9e999);

CREATE TABLE vectors (arrival INTEGER PRIMARY KEY, vector BLOB NOT NULL);

-- Redirects from merged cluster ids.
CREATE TABLE retired (
    level TEXT NOT NULL,
    id INTEGER NOT NULL,
    survivor INTEGER NOT NULL,  -- the merge target; 0 if all its stories were removed
    PRIMARY KEY (level, id)
) WITHOUT ROWID;

-- Metadata records.
CREATE TABLE notes (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,  -- JSON
    PRIMARY KEY (kind, key)
);

-- Both summary tables have the fields of Summary, in order; only topics have a label.
-- Every index ends in ascending id,
-- and NULL sorts last in descending order, so a listing reads only the rows that it returns.
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    keywords TEXT NOT NULL,  -- JSON
    size INTEGER NOT NULL,
    start_time REAL,
    end_time REAL,
    sources INTEGER NOT NULL,
    lead INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    events INTEGER NOT NULL,
    first INTEGER NOT NULL,
    tags TEXT NOT NULL,  -- JSON
    times BLOB NOT NULL,
    voices BLOB NOT NULL
);
CREATE INDEX events_by_size ON events (size DESC);
CREATE INDEX events_by_time ON events (end_time DESC);
CREATE INDEX events_by_topic ON events (topic);

CREATE TABLE topics (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    keywords TEXT NOT NULL,
    size INTEGER NOT NULL,
    start_time REAL,
    end_time REAL,
    sources INTEGER NOT NULL,
    lead INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    events INTEGER NOT NULL,
    first INTEGER NOT NULL,
    tags TEXT NOT NULL,  -- JSON
    times BLOB NOT NULL,
    voices BLOB NOT NULL,
    label TEXT NOT NULL DEFAULT ''
);
CREATE INDEX topics_by_size ON topics (size DESC);
CREATE INDEX topics_by_time ON topics (end_time DESC);

-- Every facet id that a summary has ever had, and the maximum end time per facet id.
-- These tables only prefilter a listing, so stale rows are harmless and never deleted.
CREATE TABLE event_tags (tag INTEGER, id INTEGER, PRIMARY KEY (tag, id)) WITHOUT ROWID;
CREATE TABLE topic_tags (tag INTEGER, id INTEGER, PRIMARY KEY (tag, id)) WITHOUT ROWID;
CREATE TABLE tags (tag INTEGER PRIMARY KEY, latest REAL NOT NULL);
