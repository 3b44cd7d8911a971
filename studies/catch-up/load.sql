DO $$
BEGIN
    FOR batch IN 0..${transactions} - 1 LOOP
        INSERT INTO orders
        SELECT batch * 1000 + g, g, md5(g::text) FROM generate_series(1, 1000) g;
        UPDATE orders SET amount = amount + 1 WHERE id BETWEEN batch * 500 AND batch * 500 + 99;
        COMMIT;
    END LOOP;
END $$;
