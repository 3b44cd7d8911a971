-- The constraint of routed-insert.sql, rebuilt by node_bench.
CREATE TABLE readings_low (sensor integer CHECK (sensor >= 1 AND sensor < 500000000));

-- pgweigh: step 10000 x stringToNode
SELECT repeat_stringToNode(conbin, 10000) FROM pg_constraint WHERE conrelid = 'readings_low'::regclass;
-- pgweigh: end

-- pgweigh: step 10000 x copyObject
SELECT repeat_copyObject(conbin, 10000) FROM pg_constraint WHERE conrelid = 'readings_low'::regclass;
-- pgweigh: end
