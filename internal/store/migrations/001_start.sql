-- One schema serves SQLite and PostgreSQL; the names in braces stand for the
-- column types in which they differ. Times are Unix milliseconds.

CREATE TABLE repos (
    id           BIGINT PRIMARY KEY, -- GitHub's
    installation BIGINT NOT NULL,
    full_name    TEXT   NOT NULL
);
CREATE INDEX repos_by_installation ON repos (installation);
CREATE INDEX repos_by_name ON repos (lower(full_name));

CREATE TABLE deliveries (
    guid     TEXT PRIMARY KEY,
    event    TEXT   NOT NULL,
    repo     BIGINT NOT NULL,
    number   BIGINT NOT NULL,
    received BIGINT NOT NULL
);

CREATE TABLE tasks (
    kind     TEXT   NOT NULL,
    key      TEXT   NOT NULL,
    lane     BIGINT NOT NULL,           -- lanes take turns
    due      BIGINT NOT NULL,           -- while held: when the lease runs out
    again    BIGINT NOT NULL,           -- while held: when it was asked to run once more
    holder   TEXT   NOT NULL DEFAULT '',
    fence    BIGINT NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0,
    started  BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, key)
);
CREATE INDEX tasks_by_due ON tasks (kind, due);

CREATE TABLE turns (
    kind   TEXT   NOT NULL,
    lane   BIGINT NOT NULL,
    served BIGINT NOT NULL,
    PRIMARY KEY (kind, lane)
);

CREATE TABLE stories (
    id          {{serial}},
    repo        BIGINT  NOT NULL REFERENCES repos,
    number      BIGINT  NOT NULL,
    doc         TEXT    NOT NULL, -- engine.Story as JSON
    fresh       BIGINT  NOT NULL DEFAULT 0,
    cached      BIGINT  NOT NULL DEFAULT 0,
    created     BIGINT  NOT NULL,
    updated     BIGINT  NOT NULL,
    -- Copied from doc, for queries.
    state       TEXT    NOT NULL DEFAULT '',
    rank        BIGINT  NOT NULL DEFAULT 0,
    phase       TEXT    NOT NULL DEFAULT '',
    title       TEXT    NOT NULL DEFAULT '',
    reason      TEXT    NOT NULL DEFAULT '',
    pr          BIGINT  NOT NULL DEFAULT 0,
    pr_open     BOOLEAN NOT NULL DEFAULT FALSE,
    interrupted BOOLEAN NOT NULL DEFAULT FALSE,
    UNIQUE (repo, number)
);
CREATE INDEX stories_by_rank ON stories (rank, updated DESC, id);
CREATE INDEX stories_by_repo ON stories (repo, rank, updated DESC, id);
CREATE INDEX stories_by_pr ON stories (repo, pr);

CREATE TABLE journal (
    id    {{serial}},
    story BIGINT NOT NULL REFERENCES stories,
    kind  TEXT   NOT NULL,
    at    BIGINT NOT NULL,
    entry TEXT   NOT NULL -- engine.Entry as JSON
);
CREATE INDEX journal_by_story ON journal (story, id);
CREATE INDEX journal_by_kind ON journal (kind, at);

-- A story's checkpoint: its bundle, and the files that git does not hold.
CREATE TABLE checkpoints (
    story BIGINT NOT NULL REFERENCES stories,
    name  TEXT   NOT NULL,
    data  {{blob}} NOT NULL,
    PRIMARY KEY (story, name)
);

CREATE TABLE outbox (
    id      {{serial}},
    repo    BIGINT  NOT NULL REFERENCES repos,
    key     TEXT    NOT NULL,
    story   BIGINT  NOT NULL,
    number  BIGINT  NOT NULL,
    effect  TEXT    NOT NULL, -- store.Effect as JSON; emptied once it is sent
    pending BOOLEAN NOT NULL DEFAULT TRUE,
    parked  TEXT    NOT NULL DEFAULT '', -- the store.Obstacle in its way
    due     BIGINT  NOT NULL,
    version BIGINT  NOT NULL DEFAULT 0,
    tries   BIGINT  NOT NULL DEFAULT 0,
    remote  BIGINT  NOT NULL DEFAULT 0,
    sent    TEXT    NOT NULL DEFAULT '',
    UNIQUE (repo, key)
);
CREATE INDEX outbox_pending ON outbox (due) WHERE pending;

CREATE TABLE spend (
    day    TEXT PRIMARY KEY, -- in UTC
    fresh  BIGINT NOT NULL,
    cached BIGINT NOT NULL
);

CREATE TABLE heartbeats (
    node TEXT PRIMARY KEY,
    at   BIGINT NOT NULL
);
