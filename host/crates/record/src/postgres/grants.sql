-- Whoever may read or write `attempts` may do the same with the tables that an upgrade adds.

DO $$ DECLARE given record; BEGIN
    FOR given IN SELECT privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS who
        FROM pg_class, aclexplode(relacl) WHERE oid = 'attempts'::regclass
    LOOP
        EXECUTE format('GRANT %s ON campaigns, budgets, labels, seals, stretches, unindexed, beginnings TO %s',
            given.privilege_type, given.who);
    END LOOP;
END $$;
