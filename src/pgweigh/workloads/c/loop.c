/* The loop around a microbenchmark's steps. */
#include "postgres.h"

#include "fmgr.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pgweigh.h"

#ifdef PGWEIGH_ADD_MAGIC
PG_MODULE_MAGIC;
#endif

PG_FUNCTION_INFO_V1(pgweigh_begin);
PG_FUNCTION_INFO_V1(pgweigh_loop);

static PgweighStep *steps;

void
pgweigh_register(PgweighStep *step)
{
	PgweighStep **place = &steps;

	while (*place && (*place)->order < step->order)
		place = &(*place)->next;
	step->next = *place;
	*place = step;
}

static void
nothing(void)
{
}

static MemoryContext
new_context(MemoryContext parent)
{
	return AllocSetContextCreate(parent, "pgweigh", ALLOCSET_DEFAULT_SIZES);
}

/* Runs the set-up, whose memory lasts, and returns the names of the steps. */
Datum
pgweigh_begin(PG_FUNCTION_ARGS)
{
	MemoryContext caller = CurrentMemoryContext;
	StringInfoData names;
	PgweighStep *step;

	initStringInfo(&names);
	for (step = steps; step; step = step->next)
	{
		if (step->name)
			appendStringInfo(&names, "%s ", step->name);
		else
		{
			MemoryContextSwitchTo(new_context(TopMemoryContext));
			step->body();
			MemoryContextSwitchTo(caller);
		}
	}
	PG_RETURN_TEXT_P(cstring_to_text(names.data));
}

/* An unknown name gives the empty loop. */
Datum
pgweigh_loop(PG_FUNCTION_ARGS)
{
	char	   *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	int64		calls = PG_GETARG_INT64(1);
	void		(*volatile body) (void) = nothing;
	MemoryContext scratch = new_context(CurrentMemoryContext);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	PgweighStep *step;

	for (step = steps; step; step = step->next)
		if (step->name && strcmp(step->name, name) == 0)
			body = step->body;

	while (calls-- > 0)
	{
		body();
		if (!scratch->isReset || scratch->firstchild)
			MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	PG_RETURN_VOID();
}
