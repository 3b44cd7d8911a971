-- Foreign keys that the three lookups must find: to a partitioned table, and in a cycle.
CREATE TABLE parent (id int PRIMARY KEY, favourite int) PARTITION BY LIST (id);
CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent);
ALTER TABLE parent ADD FOREIGN KEY (favourite) REFERENCES child;
CREATE TABLE part_1 PARTITION OF parent FOR VALUES IN (1);
CREATE TABLE part_2 (LIKE parent);
ALTER TABLE parent ATTACH PARTITION part_2 FOR VALUES IN (2);
INSERT INTO parent VALUES (1), (2);
INSERT INTO child VALUES (1, 1);
