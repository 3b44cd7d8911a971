CREATE TABLE other (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE other_child (id int REFERENCES other);
CREATE TABLE other_part PARTITION OF other FOR VALUES IN (1);
ALTER TABLE other DETACH PARTITION other_part;
DROP TABLE other_child, other_part, other;
