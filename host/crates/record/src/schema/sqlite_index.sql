-- SQLite's full-text index of the stretches.

CREATE VIRTUAL TABLE beginnings USING fts5 (stretch UNINDEXED, list, tokenize = ascii, detail = none);

CREATE TRIGGER note_unindexed AFTER INSERT ON attempts BEGIN
    INSERT INTO unindexed (attempt_id) VALUES (new.id) ON CONFLICT DO NOTHING;
END;
