/* The shapes of the first plans that a statement starts.  Part of statements.c. */
#include "executor/executor.h"
#include "utils/rel.h"

#define MOST_PLANS 12
#define MOST_NODES 200

static const char *const node_names[] = {
#include "node_names.h"			/* made from the server's own headers */
};

static ExecutorStart_hook_type next_start;
static FILE *plans;
static char *plans_text;
static size_t plans_length;
static int	plan_count,
			node_count;
static double estimate;

static void print_plan(Plan *plan);

static void
print_each(List *list)
{
	ListCell   *cell;

	foreach(cell, list)
		print_plan(lfirst(cell));
}

static void
print_index(Oid oid, List *conditions)
{
	Relation	index = RelationIdGetRelation(oid);

	fputs(" using ", plans);
	print_name(plans, index ? RelationGetRelationName(index) : "");
	fprintf(plans, " with %d conditions", list_length(conditions));
	if (index)
		RelationClose(index);
}

/* Children come first, as in compare/plans.py. */
static void
print_plan(Plan *plan)
{
	const char *name;

	if (!plan || node_count++ > MOST_NODES)
		return;
	print_plan(plan->lefttree);
	print_plan(plan->righttree);
	print_each(IsA(plan, Append) ? ((Append *) plan)->appendplans :
			   IsA(plan, MergeAppend) ? ((MergeAppend *) plan)->mergeplans :
			   IsA(plan, BitmapAnd) ? ((BitmapAnd *) plan)->bitmapplans :
			   IsA(plan, BitmapOr) ? ((BitmapOr *) plan)->bitmapplans : NIL);
	print_plan(IsA(plan, SubqueryScan) ? ((SubqueryScan *) plan)->subplan : NULL);
	name = nodeTag(plan) < lengthof(node_names) ? node_names[nodeTag(plan)] : NULL;
	fprintf(plans, "\"%s%s%s", plan->parallel_aware ? "Parallel " : "",
			IsA(plan, Agg) && ((Agg *) plan)->aggstrategy == AGG_HASHED ? "Hash" : "", name ? name : "?");
	if (IsA(plan, IndexScan))
		print_index(((IndexScan *) plan)->indexid, ((IndexScan *) plan)->indexqual);
	else if (IsA(plan, IndexOnlyScan))
		print_index(((IndexOnlyScan *) plan)->indexid, ((IndexOnlyScan *) plan)->indexqual);
	else if (IsA(plan, BitmapIndexScan))
		print_index(((BitmapIndexScan *) plan)->indexid, ((BitmapIndexScan *) plan)->indexqual);
	else if (IsA(plan, SeqScan))
		fprintf(plans, " on table %u", ((Scan *) plan)->scanrelid);
	fputs("\",", plans);
}

static void
watch_start(QueryDesc *query, int flags)
{
	(next_start ? next_start : standard_ExecutorStart) (query, flags);
	if (!IsParallelWorker() && plan_count++ < MOST_PLANS)
	{
		estimate += query->plannedstmt->planTree->plan_rows;
		print_each(query->plannedstmt->subplans);
		print_plan(query->plannedstmt->planTree);
	}
}

static void
watch_plans(void)
{
	plans = open_memstream(&plans_text, &plans_length);
	next_start = ExecutorStart_hook;
	ExecutorStart_hook = watch_start;
}

static void
print_plans(FILE *out)
{
	fflush(plans);
	fprintf(out, "\"estimate\":%.0f,\"plan\":[%.*s\"\"],", Min(estimate, 1e18), (int) plans_length, plans_text);
	rewind(plans);
	estimate = plan_count = node_count = 0;
}
