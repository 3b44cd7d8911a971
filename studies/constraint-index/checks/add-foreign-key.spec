# Each lookup, and TRUNCATE CASCADE, must find a foreign key that commits while it waits.
setup
{
    CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY LIST (id);
    CREATE TABLE attached PARTITION OF parent FOR VALUES IN (1);
    CREATE TABLE loose (id int PRIMARY KEY);
    CREATE TABLE child (id int);
    INSERT INTO parent VALUES (1);
    INSERT INTO child VALUES (1);
}

teardown { DROP TABLE IF EXISTS child, loose, attached, parent; }

session keys
step begin_keys  { BEGIN; }
step add_key     { ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent; }
step add_loose   { ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES loose NOT VALID; }
step commit_keys { COMMIT; }
step show        { SELECT confrelid::regclass::text AS referenced, (SELECT count(*) FROM child) AS rows
                   FROM pg_constraint WHERE conrelid = 'child'::regclass ORDER BY 1; }

session ddl
step begin_ddl   { BEGIN; }
step attach      { ALTER TABLE parent ATTACH PARTITION loose FOR VALUES IN (2); }
step detach      { ALTER TABLE parent DETACH PARTITION attached; }
step unlogged    { ALTER TABLE loose SET UNLOGGED; }
step truncate    { TRUNCATE parent CASCADE; }
step commit_ddl  { COMMIT; }

permutation begin_keys add_key attach commit_keys show
permutation begin_keys add_key detach commit_keys show
permutation begin_keys add_loose unlogged commit_keys show
permutation begin_keys add_key truncate commit_keys show
permutation begin_ddl attach add_key commit_ddl show
permutation begin_ddl detach add_key commit_ddl show
permutation begin_ddl unlogged add_loose commit_ddl show
permutation begin_ddl truncate add_key commit_ddl show
