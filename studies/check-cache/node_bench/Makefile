MODULES = node_bench
EXTENSION = node_bench
DATA = node_bench--1.0.sql

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
