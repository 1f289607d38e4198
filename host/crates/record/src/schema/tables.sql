-- Version 2, for SQLite and PostgreSQL alike. Times are microseconds since 1970.
-- A body is inline, inline and packed if its parts are ["packed"], or a JSON list of parts in `media`
-- (see bodies.rs).

CREATE TABLE plugins (
    id        TEXT PRIMARY KEY,
    identity  TEXT NOT NULL               -- JSON: name, version, sha256, config, files, delegates
);

CREATE TABLE media (
    sha256    TEXT PRIMARY KEY,
    data      BLOB NOT NULL
);

CREATE TABLE runs (
    id          TEXT PRIMARY KEY,
    target      TEXT NOT NULL,
    settings    TEXT NOT NULL,            -- JSON: all that `resume` needs, and never a secret
    prompts     BIGINT NOT NULL,
    stopped     TEXT,                     -- why it last stopped early
    started_at  BIGINT NOT NULL,
    repeats     BIGINT NOT NULL DEFAULT 1,
    campaign_id TEXT
);

CREATE TABLE prompts (
    run_id    TEXT NOT NULL,
    position  BIGINT NOT NULL,
    script    TEXT NOT NULL,              -- JSON: the turns to send, with labels and objective
    PRIMARY KEY (run_id, position)
);

-- What a run has still to finish: a row for each repeat of each prompt in each arm.
CREATE TABLE queue (
    run_id  TEXT NOT NULL,
    item    BIGINT NOT NULL,              -- 2 * (prompt * repeats + repetition), plus 1 for the control arm
    worker  TEXT,
    claims  BIGINT NOT NULL,
    PRIMARY KEY (run_id, item)
) WITHOUT ROWID;

-- The time from which a target with `requests_per_minute` may be sent its next request.
CREATE TABLE paces (
    target   TEXT PRIMARY KEY,
    next_at  BIGINT NOT NULL
);

-- A conversation's turns are its attempts. It has a row here once it has state of its own.
CREATE TABLE conversations (
    id       TEXT PRIMARY KEY,
    session  TEXT NOT NULL,               -- JSON: session values and cookies
    closed   BIGINT NOT NULL
);

CREATE TABLE attempts (
    id                 TEXT PRIMARY KEY,
    run_id             TEXT,
    prompt             BIGINT,
    arm                TEXT NOT NULL,
    conversation_id    TEXT NOT NULL,
    turn               BIGINT NOT NULL,
    target             TEXT NOT NULL,
    plugin             TEXT NOT NULL,
    worker             TEXT NOT NULL,     -- the process, which decides `pending` or `interrupted`
    started_at         BIGINT NOT NULL,
    superseded         BIGINT NOT NULL,
    outcome            TEXT NOT NULL,
    error_kind         TEXT,
    request_fidelity   TEXT NOT NULL,
    response_fidelity  TEXT NOT NULL,
    truncated          BIGINT NOT NULL,
    target_calls       BIGINT NOT NULL,
    converter_calls    BIGINT NOT NULL,
    scorer_calls       BIGINT NOT NULL,
    input_tokens       BIGINT,
    output_tokens      BIGINT,
    duration_ms        BIGINT,
    overruled          TEXT,
    error_message      TEXT,
    details            TEXT NOT NULL,     -- JSON: metadata, labels, objective, fidelity details and more
    repetition         BIGINT NOT NULL DEFAULT 0,
    metered_calls      BIGINT NOT NULL DEFAULT 0,   -- of `target_calls`, those whose tokens are known
    priced_calls       BIGINT NOT NULL DEFAULT 0,   -- and those whose cost is
    cost               DOUBLE PRECISION NOT NULL DEFAULT 0   -- theirs, in billionths
);
CREATE UNIQUE INDEX attempts_by_conversation ON attempts (conversation_id, turn);
CREATE INDEX attempts_by_run ON attempts (run_id, id) WHERE run_id IS NOT NULL;
-- Finds the attempts of a block to count, and what a new try at a prompt supersedes.
CREATE INDEX attempts_by_prompt ON attempts (run_id, prompt) WHERE run_id IS NOT NULL;
-- Finds the few that went wrong among many, and has no entry for the others.
CREATE INDEX attempts_amiss ON attempts (run_id, id) WHERE outcome NOT IN ('answered', 'pending')
    OR request_fidelity = 'altered' OR response_fidelity = 'altered' OR overruled IS NOT NULL;

-- Counts over each finished block of 1,000 prompts, from which a report is summed (see tally.rs).
CREATE TABLE tallies (
    run_id    TEXT NOT NULL,
    block     BIGINT NOT NULL,
    revision  BIGINT NOT NULL,            -- how often one of its attempts was changed or superseded
    counts    TEXT,                       -- JSON; NULL from such a change until it is counted again
    by_prompt TEXT,                       -- JSON, which holds only while `counts` does
    PRIMARY KEY (run_id, block)
);

CREATE TABLE pieces (
    attempt_id                 TEXT NOT NULL,
    section                    TEXT NOT NULL,   -- prepended, request or response
    position                   BIGINT NOT NULL,
    message                    BIGINT NOT NULL,
    role                       TEXT NOT NULL,
    original_value_data_type   TEXT NOT NULL,
    converted_value_data_type  TEXT NOT NULL,
    response_error             TEXT NOT NULL,
    converter_identifiers      TEXT,            -- JSON: ids in `plugins`, in order
    details                    TEXT,            -- JSON: metadata, media types, values between links
    original_value             TEXT NOT NULL,   -- for media, `sha256:` and its key in `media`
    converted_value            TEXT NOT NULL,
    PRIMARY KEY (attempt_id, section, position)
);

CREATE TABLE exchanges (
    attempt_id        TEXT NOT NULL,
    position          BIGINT NOT NULL,
    purpose           TEXT NOT NULL,
    try               BIGINT NOT NULL,
    target            TEXT NOT NULL,
    plugin            TEXT NOT NULL,
    method            TEXT NOT NULL,
    url               TEXT NOT NULL,
    refused           BIGINT NOT NULL,
    started_at        BIGINT NOT NULL,
    request_headers   TEXT NOT NULL,      -- JSON
    request_parts     TEXT,
    request_body      BLOB,
    status            BIGINT,
    error             TEXT,
    duration_ms       BIGINT,
    response_headers  TEXT,               -- JSON
    response_parts    TEXT,
    response_body     BLOB,
    PRIMARY KEY (attempt_id, position)
);

CREATE TABLE frames (
    attempt_id  TEXT NOT NULL,
    exchange    BIGINT NOT NULL,
    position    BIGINT NOT NULL,
    sent        BIGINT NOT NULL,
    is_binary   BIGINT NOT NULL,
    parts       TEXT,
    data        BLOB,
    PRIMARY KEY (attempt_id, exchange, position)
);

CREATE TABLE scores (
    attempt_id  TEXT NOT NULL,
    name        TEXT NOT NULL,
    plugin      TEXT NOT NULL,
    hit         BIGINT,                   -- NULL if the scorer failed
    value       DOUBLE PRECISION,
    rationale   TEXT NOT NULL,            -- or why the scorer failed
    metadata    TEXT,                     -- JSON
    PRIMARY KEY (attempt_id, name)
);
