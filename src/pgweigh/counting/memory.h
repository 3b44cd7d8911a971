/* The bytes that are live in memory contexts, chunk by chunk.  Part of statements.c. */
#include <malloc.h>
#include <sys/mman.h>

#include "utils/memutils.h"
#if PG_VERSION_NUM >= 160000
#include "utils/memutils_internal.h"
#endif

#define ROUGH_BYTES 32768

/* All contexts of one name. */
typedef struct Kind
{
	const char *name;
	long		grown;			/* since the start of the statement */
	long		peak;
} Kind;

typedef struct Usage
{
	MemoryContext context;
	Kind	   *kind;
	long		live;
	long		before;			/* at the start of the statement */
} Usage;

static Usage *usages;
static unsigned long usage_slots = 0,
			usage_count;
static Kind kinds[1024];
static long held,				/* the sum of their peaks, in which no peak hides another */
			live,
			live_before,
			peak,
			largest;
static char largest_name[64];
static MemoryContext largest_context;

/* The allocators' own methods, by their distance from those of AllocSet. */
static MemoryContextMethods real_methods[16];
static const MemoryContextMethods *set_methods;

/* Their last parameters vary between releases, and are only passed on. */
typedef void *(*Method) (void *first, uintptr_t second, uintptr_t third);

#define REAL(context) (&real_methods[(context)->methods - set_methods])
#define CALL(context, method) ((Method) (void (*) (void)) REAL(context)->method)(first, second, third)
#if PG_VERSION_NUM >= 160000
#define OWNER GetMemoryChunkContext(first)
#define CHUNK first
#define SPACE(context, chunk) REAL(context)->get_chunk_space(chunk)
#else
#define OWNER ((MemoryContext) first)
#define CHUNK ((void *) second)
#define SPACE(context, chunk) REAL(context)->get_chunk_space(context, chunk)
#endif
#if PG_VERSION_NUM >= 170000
#define KNOWS_SPACE(context) (!IsA(context, BumpContext))
#else
#define KNOWS_SPACE(context) true
#endif

static Usage *
usage_of(MemoryContext context)
{
	unsigned long at;

	if (2 * usage_count >= usage_slots)
	{
		Usage	   *old = usages;
		unsigned long old_slots = usage_slots;

		usage_slots = Max(2048, 2 * usage_slots);
		usages = calloc(usage_slots, sizeof(Usage));
		usage_count = 0;
		for (at = 0; at < old_slots; at++)
			if (old[at].context)
				*usage_of(old[at].context) = old[at];
		free(old);
	}
	for (at = (uintptr_t) context * 0x9e3779b97f4a7c15UL >> 32;; at++)
	{
		Usage	   *usage = &usages[at & (usage_slots - 1)];

		if (!usage->context)
		{
			usage->context = context;
			usage_count++;
		}
		if (usage->context == context)
			return usage;
	}
}

/* Names are constants.  Should there be too many, the rest share the last place. */
static Kind *
kind_of(const char *name)
{
	unsigned long at = ((uintptr_t) name * 0x9e3779b97f4a7c15UL >> 32) % (lengthof(kinds) / 2);

	while (at < lengthof(kinds) - 1 && kinds[at].name && kinds[at].name != name)
		at++;
	kinds[at].name = name;
	return &kinds[at];
}

static inline void
account(MemoryContext context, long bytes)
{
	Usage	   *usage = usage_of(context);
	Kind	   *kind = usage->kind;

	if (!kind || kind->name != context->name)
		kind = usage->kind = kind_of(context->name);
	if ((kind->grown += bytes) > kind->peak)
	{
		held += kind->grown - kind->peak;
		kind->peak = kind->grown;
	}
	usage->live += bytes;
	live += bytes;
	peak = Max(peak, live);
	if (usage->live - usage->before > largest)
	{
		largest = usage->live - usage->before;
		if (largest_context != context)
			strncpy(largest_name, context->name, sizeof(largest_name) - 1);
		largest_context = context;
	}
}

static void *
watch_alloc(void *first, uintptr_t second, uintptr_t third)
{
	MemoryContext context = first;
	void	   *chunk = CALL(context, alloc);

	if (chunk)
		account(context, KNOWS_SPACE(context) ? SPACE(context, chunk) : MAXALIGN(second));
	return chunk;
}

static void *
watch_free(void *first, uintptr_t second, uintptr_t third)
{
	MemoryContext context = OWNER;

	account(context, -SPACE(context, CHUNK));
	return CALL(context, free_p);
}

static void *
watch_realloc(void *first, uintptr_t second, uintptr_t third)
{
	MemoryContext context = OWNER;
	long		before = SPACE(context, CHUNK);
	void	   *chunk = CALL(context, realloc);

	if (chunk)
		account(context, SPACE(context, chunk) - before);
	return chunk;
}

static void
forget(MemoryContext context)
{
	account(context, -usage_of(context)->live);
	if (largest_context == context)
		largest_context = NULL;
}

static void *
watch_reset(void *first, uintptr_t second, uintptr_t third)
{
	forget(first);
	return CALL((MemoryContext) first, reset);
}

static void *
watch_delete(void *first, uintptr_t second, uintptr_t third)
{
	forget(first);
	return CALL((MemoryContext) first, delete_context);
}

#define REPLACE(field, method) (*(Method *) &methods->field = method)

/* The tables of methods are constant, but nothing else sees every chunk. */
static void
watch_memory(void)
{
	int			distances[] = {0,
#if PG_VERSION_NUM >= 160000
		MCTX_GENERATION_ID - MCTX_ASET_ID, MCTX_SLAB_ID - MCTX_ASET_ID,
#endif
#if PG_VERSION_NUM >= 170000
		MCTX_BUMP_ID - MCTX_ASET_ID,
#endif
	};

	set_methods = TopMemoryContext->methods;
	for (size_t i = 0; i < lengthof(distances); i++)
	{
		MemoryContextMethods *methods = (MemoryContextMethods *) set_methods + distances[i];
		char	   *page = (char *) TYPEALIGN_DOWN(sysconf(_SC_PAGESIZE), methods);

		if (mprotect(page, (char *) (methods + 1) - page, PROT_READ | PROT_WRITE))
			elog(FATAL, "cannot watch memory contexts: %m");
		real_methods[distances[i]] = *methods;
		REPLACE(alloc, watch_alloc);
		REPLACE(free_p, watch_free);
		REPLACE(realloc, watch_realloc);
		REPLACE(reset, watch_reset);
		REPLACE(delete_context, watch_delete);
	}
}

/* What stays outside all contexts.  Its reading is rough, so a small change counts as none. */
static long
kept_by_malloc(void)
{
#if PG_VERSION_NUM >= 130000 && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
	static long before;
	struct mallinfo2 heap = mallinfo2();
	long		change = heap.uordblks + heap.hblkhd - MemoryContextMemAllocated(TopMemoryContext, true) - before;

	before += change;
	return change > ROUGH_BYTES ? change : 0;
#else
	return 0;
#endif
}

static void
print_memory(FILE *out)
{
	Usage	   *keeper = NULL;
	long		outside = kept_by_malloc();

	for (Usage *each = usages; live > live_before && each < usages + usage_slots; each++)
		if (each->live > 0 && each->live - each->before > (keeper ? keeper->live - keeper->before : 0))
			keeper = each;
	fprintf(out, "\"held\":%ld,", held);
	fprintf(out, "\"memory\":%ld,\"kept\":%ld,\"context\":\"", peak - live_before, live - live_before + outside);
	print_name(out, largest_name);
	fputs("\",\"keeper\":\"", out);
	print_name(out, outside ? "malloc" : keeper ? keeper->context->name : "");
	fputs("\",", out);
}

static void
restart_memory(void)
{
	for (unsigned long at = 0; at < usage_slots; at++)
		usages[at].before = usages[at].live;
	for (Kind *each = kinds; each < kinds + lengthof(kinds); each++)
		each->grown = each->peak = 0;
	held = 0;
	peak = live_before = live;
	largest = largest_name[0] = 0;
	largest_context = NULL;
}
