CALL create_tables();

-- pgweigh: step drop and create again repeat=5
CALL drop_tables();
CALL create_tables();
-- pgweigh: end
