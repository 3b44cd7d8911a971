-- pgweigh: step create
CALL create_tables();
-- pgweigh: end
