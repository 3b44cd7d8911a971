-- The constraint of routed-insert.sql, rebuilt by node_bench.
CREATE TABLE readings_low (sensor integer CHECK (sensor >= 1 AND sensor < 500000000));

-- pgweigh: step 10000 trees
SELECT repeat_${by}(conbin, 10000) FROM pg_constraint WHERE conrelid = 'readings_low'::regclass;
-- pgweigh: end
