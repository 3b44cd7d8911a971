-- pgweigh: step fetch the row
DO $$
DECLARE
    found_k integer;
BEGIN
    FOR fetch_number IN 1..${fetches} LOOP
        SELECT k INTO STRICT found_k FROM lone WHERE k = 7;
    END LOOP;
END $$;
-- pgweigh: end
