MODULES = node_bench
EXTENSION = node_bench
DATA = node_bench--1.0.sql

PG_CONFIG ?= pg_config
include $(shell $(PG_CONFIG) --pgxs)
