CREATE FUNCTION repeat_stringtonode(tree pg_node_tree, times integer) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
CREATE FUNCTION repeat_copyobject(tree pg_node_tree, times integer) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
