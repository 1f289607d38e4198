-- PostgreSQL's full-text index of the stretches.

CREATE TABLE beginnings (
    stretch  TEXT NOT NULL,
    list     TEXT NOT NULL
);
CREATE INDEX beginnings_by_word ON beginnings USING gin (array_to_tsvector(string_to_array(list, ' ')))
    WITH (fastupdate = off);

CREATE FUNCTION note_unindexed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO unindexed (attempt_id) VALUES (new.id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER note_unindexed AFTER INSERT ON attempts FOR EACH ROW EXECUTE FUNCTION note_unindexed();
