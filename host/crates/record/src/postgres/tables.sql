-- What PostgreSQL has besides the tables of ../schema.

CREATE TABLE witwire (
    schema_version  BIGINT PRIMARY KEY
);

-- The leases of the processes that are writing (see lease.rs).
CREATE TABLE workers (
    id           TEXT PRIMARY KEY,
    commits      BIGINT NOT NULL,         -- settles a commit whose acknowledgement was lost
    backend      INTEGER NOT NULL,        -- the server's process for its connection
    seen_at      BIGINT NOT NULL,
    returned_at  BIGINT NOT NULL          -- when it was last seen after a gap
) WITH (fillfactor = 10);
