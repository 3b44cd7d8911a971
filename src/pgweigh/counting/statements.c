/*
 * A module that writes down what each statement cost, as a line of JSON.  It works in any server,
 * and adds instructions and locks where the code has counters.
 *
 * PGWEIGH_RECORDS	the file to append to; psql's output goes there too, which gives the order
 * PGWEIGH_ROLES	a file of fingerprints in ascending order, each with a letter of enum Role
 * PGWEIGH_SECONDS	the CPU time after which a statement is cancelled
 * PGWEIGH_DETAIL	if set, each function's instructions and each changed block's count are listed
 */
#include "postgres.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/instrument.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/builtins.h"
#if PG_VERSION_NUM >= 150000
#include "common/pg_prng.h"
#endif

#include "counting.h"

#undef fprintf
#define MOST_BYTES (2L << 30)

PG_MODULE_MAGIC;

static void print_name(FILE *out, const char *name);

#include "memory.h"
#include "plans.h"

/* A capital letter means that the function has changed.  C stands for nothing else. */
enum Role
{
	ROLE_IGNORED = 'x', ROLE_LOCK = 'l', ROLE_LWLOCK = 'w', ROLE_SYNC = 's'
};

static struct
{
	unsigned long function;
	char		role;
}		   *roles;
static int	role_count;
static PQcommMethods methods;
static int	(*put_message) (char type, const char *text, size_t length);
static int	(*flush) (void);
static bool is_ready;
static BufferUsage buffers_before;
static uint64 wal_before;
static long cpu_before;
static volatile sig_atomic_t stopped;
static pid_t session;

/* See copying.c. */
__attribute__((weak, visibility("default"))) unsigned long pgweigh_copied;

static void
print_name(FILE *out, const char *name)
{
	for (; name && *name; name++)
		fputc(*name < ' ' || *name > '~' || *name == '"' || *name == '\\' ? '?' : *name, out);
}

static char
role_of(uint64 function)
{
	int			low = 0,
				high = role_count;

	while (low < high)
	{
		int			middle = (low + high) / 2;

		if (roles[middle].function == function)
			return roles[middle].role;
		if (roles[middle].function < function)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

/* Most counters are 0, so look at a cache line of them at a time.  Their section is padded. */
static inline long
next_used(const Binary *binary, long at)
{
	const uint64_t *c = binary->counters;

	while (at < binary->count && !c[at])
		for (at++; at % 8 == 0 && at < binary->count &&
			 !(c[at] | c[at + 1] | c[at + 2] | c[at + 3] | c[at + 4] | c[at + 5] | c[at + 6] | c[at + 7]);)
			at += 8;
	return at;
}

/* Lists [function, instructions] and [function, block, count], if they are new or wanted. */
static void
print_work(FILE *out)
{
	unsigned long all = 0,
				changed = 0,
				calls[128] = {0};
	bool		detail = getenv("PGWEIGH_DETAIL") != NULL;

	fputs("\"code\":[", out);
	for (Binary *binary = pgweigh_binaries; binary; binary = binary->next)
	{
		long		at = next_used(binary, 0);

		if (!binary->seen)
			binary->seen = calloc(binary->count + 1, 1);
		while (at < binary->count)
		{
			unsigned long function = binary->blocks[at].function,
						work = 0;
			int			role = role_of(function);
			bool		has_changed = role && role < 'a',
						is_new = detail;

			role |= 'a' - 'A';
			for (; at < binary->count && binary->blocks[at].function == function;
				 at = next_used(binary, at + 1))
			{
				const Block *block = &binary->blocks[at];
				unsigned long count = binary->counters[at];

				work += role == ROLE_IGNORED ? 0 : count * block->weight;
				calls[role] += block->number ? 0 : count;
				if (has_changed && (detail || !binary->seen[at]))
					fprintf(out, "[%lu,%u,%lu],", function, block->number, count);
				is_new |= !binary->seen[at];
				binary->seen[at] = 1;
				binary->counters[at] = 0;
			}
			all += work;
			changed += has_changed ? work : 0;
			if (is_new)
				fprintf(out, "[%lu,%lu],", function, work);
		}
	}
	fprintf(out, "[]],\"instructions\":%lu,\"changed\":%lu,\"locks\":%lu,\"lwlocks\":%lu,\"syncs\":%lu,",
			all, changed, calls[ROLE_LOCK], calls[ROLE_LWLOCK], calls[ROLE_SYNC]);
}

/* While a timer runs on it, the process's clock advances only at the kernel's ticks. */
static long
cpu_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static uint64
wal_bytes(void)
{
#if PG_VERSION_NUM >= 130000
	return pgWalUsage.wal_bytes;
#else
	return GetXLogInsertRecPtr();
#endif
}

#define USED(field) ((long) (pgBufferUsage.field - buffers_before.field))

static void
write_record(void)
{
	long		cpu = cpu_nanoseconds() - cpu_before;
	char	   *text;
	size_t		length;
	FILE	   *out = open_memstream(&text, &length);
	int			file = open(getenv("PGWEIGH_RECORDS"), O_WRONLY | O_APPEND);

	fprintf(out, "\036pgweigh{\"copied\":%lu,", pgweigh_copied);
	print_work(out);
	/* Otherwise the clock would pick the statement that pays for this, and frees its memory. */
	if (!IsParallelWorker() && !IsTransactionOrTransactionBlock())
		pgstat_report_stat(true);
	print_memory(out);
	print_plans(out);
	if (!IsParallelWorker())	/* whose leader takes these over */
		fprintf(out, "\"buffers\":%ld,\"reads\":%ld,\"writes\":%ld,\"wal_bytes\":%ld,",
				USED(shared_blks_hit) + USED(shared_blks_read) + USED(local_blks_hit) + USED(local_blks_read),
				USED(shared_blks_read) + USED(local_blks_read) + USED(temp_blks_read),
				USED(shared_blks_written) + USED(local_blks_written) + USED(temp_blks_written),
				(long) (wal_bytes() - wal_before));
	fprintf(out, "\"stopped\":%d,\"cpu\":%ld}\n", stopped, cpu);
	fclose(out);
	if (write(file, text, length) != (ssize_t) length)
		_exit(1);
	close(file);
	free(text);
}

/* A statement that does not even look for a cancel ends the server. */
static void
stop_statement(int signal_number)
{
	if (stopped++ > 2)
		raise(SIGXCPU);
	QueryCancelPending = InterruptPending = true;
}

static void
start_afresh(void)
{
	long		microseconds = 1e6 * atof(getenv("PGWEIGH_SECONDS"));
	struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};

	for (Binary *binary = pgweigh_binaries; binary; binary = binary->next)
		for (long at = next_used(binary, 0); at < binary->count; at = next_used(binary, at + 1))
			binary->counters[at] = 0;
	restart_memory();
	buffers_before = pgBufferUsage;
	wal_before = wal_bytes();
	pgweigh_copied = stopped = 0;
	timer.it_interval = timer.it_value;
	setitimer(ITIMER_VIRTUAL, &timer, NULL);
}

static int
watch_message(char type, const char *text, size_t length)
{
	if (type == 'Z')			/* ReadyForQuery */
	{
		write_record();
		if (session != MyProcPid)
		{
			session = MyProcPid;
			DirectFunctionCall1(setseed, Float8GetDatum(0));
#if PG_VERSION_NUM >= 150000
			pg_prng_seed(&pg_global_prng_state, 1);
#endif
		}
		start_afresh();
		is_ready = true;
	}
	return put_message(type, text, length);
}

/* Otherwise it is a race whether the backend has to go to sleep for the next statement. */
static int
watch_flush(void)
{
	int			result = flush();

	if (is_ready)
	{
		poll(&(struct pollfd) {.fd = MyProcPort->sock, .events = POLLIN}, 1, -1);
		cpu_before = cpu_nanoseconds();
	}
	is_ready = false;
	return result;
}

static void
at_exit(void)
{
	if (IsParallelWorker())
		write_record();
}

/* The postmaster's work is not the child's, but what it has executed stays on record. */
static void
after_fork(void)
{
	for (Binary *binary = pgweigh_binaries; binary; binary = binary->next)
		for (long at = next_used(binary, 0); at < binary->count; at = next_used(binary, at + 1))
			binary->counters[at] = 1;
	pgweigh_copied = 0;
	restart_memory();
}

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	FILE	   *file = fopen(getenv("PGWEIGH_ROLES"), "r");
	struct rlimit memory = {MOST_BYTES, MOST_BYTES};
	struct sigaction action = {.sa_handler = stop_statement, .sa_flags = SA_RESTART};

	do
		roles = realloc(roles, (role_count + 1) * sizeof(*roles));
	while (fscanf(file, "%lu %c", &roles[role_count].function, &roles[role_count].role) == 2 && ++role_count);
	fclose(file);
	setrlimit(RLIMIT_DATA, &memory);
	sigaction(SIGVTALRM, &action, NULL);
	methods = *PqCommMethods;
	put_message = methods.putmessage;
	methods.putmessage = watch_message;
	flush = methods.flush;
	methods.flush = watch_flush;
	PqCommMethods = &methods;
	watch_memory();
	watch_plans();
	pthread_atfork(NULL, NULL, after_fork);
	atexit(at_exit);
}
