/* Two ways to get a private copy of a stored expression, each in a loop. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/nodes.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(repeat_stringtonode);
PG_FUNCTION_INFO_V1(repeat_copyobject);

static void
rebuild_tree(text *stored, int32 times, bool by_copying)
{
	char	   *string = text_to_cstring(stored);
	Node	   *parsed = stringToNode(string);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext,
												  "node_bench",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcxt = MemoryContextSwitchTo(scratch);

	for (int32 i = 0; i < times; i++)
	{
		Node	   *tree;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);
		tree = by_copying ? copyObject(parsed) : stringToNode(string);
		if (i == 0 && !equal(tree, parsed))
			elog(ERROR, "the two ways give different trees");
	}

	MemoryContextSwitchTo(oldcxt);
	MemoryContextDelete(scratch);
}

Datum
repeat_stringtonode(PG_FUNCTION_ARGS)
{
	rebuild_tree(PG_GETARG_TEXT_PP(0), PG_GETARG_INT32(1), false);
	PG_RETURN_VOID();
}

Datum
repeat_copyobject(PG_FUNCTION_ARGS)
{
	rebuild_tree(PG_GETARG_TEXT_PP(0), PG_GETARG_INT32(1), true);
	PG_RETURN_VOID();
}
