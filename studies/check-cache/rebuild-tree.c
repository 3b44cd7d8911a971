/* Two ways to get a private copy of a stored CHECK constraint. */
#include "postgres.h"
#include "pgweigh.h"

#include "executor/spi.h"
#include "nodes/nodes.h"

static char *stored;
static Node *parsed;

PGWEIGH_SETUP()
{
	MemoryContext lasting = CurrentMemoryContext;

	SPI_connect();
	SPI_execute("CREATE TEMP TABLE low (sensor integer CHECK (sensor >= 1 AND sensor < 500000000))",
				false, 0);
	SPI_execute("SELECT conbin FROM pg_constraint WHERE conrelid = 'low'::regclass", false, 1);
	stored = MemoryContextStrdup(lasting,
								 SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1));
	SPI_finish();
	parsed = stringToNode(stored);
}

PGWEIGH_STEP(stringToNode)
{
	pgweigh_keep(stringToNode(stored));
}

PGWEIGH_STEP(copyObject)
{
	pgweigh_keep(copyObject(parsed));
}
