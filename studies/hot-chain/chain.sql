-- One row, updated until its versions fill a page: 226 of them, at 36 bytes each.
CREATE TABLE lone (k integer);
CREATE INDEX ON lone (k);
INSERT INTO lone VALUES (7);

-- In one transaction, so that no build can prune the page while it fills.
DO $$
BEGIN
    FOR version IN 2..226 LOOP
        UPDATE lone SET k = 7;
    END LOOP;
    ASSERT pg_relation_size('lone') = 8192, 'the versions do not fit on one page';
END $$;
