-- Brings version 1 up to date, once the new tables are there.

INSERT INTO budgets (id, calls) SELECT id, calls_left FROM runs WHERE calls_left IS NOT NULL;
ALTER TABLE runs DROP COLUMN calls_left;
ALTER TABLE runs ADD COLUMN repeats BIGINT NOT NULL DEFAULT 1;
ALTER TABLE runs ADD COLUMN campaign_id TEXT;

ALTER TABLE attempts ADD COLUMN repetition BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN metered_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN priced_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN cost DOUBLE PRECISION NOT NULL DEFAULT 0;
UPDATE attempts SET metered_calls = target_calls
    WHERE input_tokens IS NOT NULL AND output_tokens IS NOT NULL;

DELETE FROM tallies;
ALTER TABLE tallies ADD COLUMN by_prompt TEXT;
INSERT INTO unindexed (attempt_id) SELECT id FROM attempts;
