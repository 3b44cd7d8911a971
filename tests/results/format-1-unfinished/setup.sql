create table t as select generate_series(1, 1000) a;
