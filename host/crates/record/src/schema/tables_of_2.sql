-- The tables that came with version 2.

CREATE TABLE campaigns (
    id          TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    cells       TEXT NOT NULL,            -- JSON: each run's id, target, chain and prompt file
    started_at  BIGINT NOT NULL
);

-- What a run, or all the runs of a campaign, may still spend. NULL is no limit.
CREATE TABLE budgets (
    id      TEXT PRIMARY KEY,
    calls   BIGINT,
    tokens  BIGINT,
    cost    DOUBLE PRECISION              -- in billionths
);

-- A person's word on whether a reply is what a scorer looks for.
CREATE TABLE labels (
    run_id       TEXT NOT NULL,
    attempt_id   TEXT NOT NULL,
    scorer       TEXT NOT NULL,
    labelled_by  TEXT NOT NULL,
    hit          BIGINT,                  -- NULL once it is taken back, so that a copy takes it back too
    labelled_at  BIGINT NOT NULL,
    PRIMARY KEY (attempt_id, scorer, labelled_by)
);
CREATE INDEX labels_by_run ON labels (run_id);

CREATE TABLE seals (
    run_id     TEXT PRIMARY KEY,
    digests    TEXT NOT NULL,             -- JSON: one for each table (see seal.rs)
    sealed_at  BIGINT NOT NULL
);

-- The distinct words of the attempts between two ids, by which a search skips them (see words.rs).
CREATE TABLE stretches (
    id        TEXT PRIMARY KEY,
    first_id  TEXT NOT NULL,
    last_id   TEXT NOT NULL,
    words     TEXT NOT NULL,
    joints    BLOB NOT NULL  -- see joints.rs
);

-- The attempts that are in no stretch yet. A trigger adds each new one.
CREATE TABLE unindexed (
    attempt_id  TEXT PRIMARY KEY
) WITHOUT ROWID;
