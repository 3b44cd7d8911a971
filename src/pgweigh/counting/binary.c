/*
 * Linked last into each binary of a counting build, to make its counters known.
 *
 * If PGWEIGH_COUNTERS names a directory, each process keeps them in a file there, where pgweigh
 * can read them at any time, and after the process has ended.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "counting.h"

/* The counters begin and end with a page, so that a file can be mapped over them. */
__asm__(".pushsection pgweigh_counters,\"aw\",%nobits; .balign 65536; .popsection;"
		".pushsection pgweigh_blocks,\"a\"; .popsection");

#define OWN extern __attribute__((visibility("hidden")))
OWN uint64_t __start_pgweigh_counters[];
OWN const Block __start_pgweigh_blocks[], __stop_pgweigh_blocks[];

static Binary own;

static void
count_in_file(void)
{
	char		path[4096];
	long		size = own.count * sizeof(uint64_t);
	int			file;

	snprintf(path, sizeof(path), "%s/%d-%s", getenv("PGWEIGH_COUNTERS"), getpid(), NAME);
	file = open(path, O_RDWR | O_CREAT, 0600);
	if (file < 0 || ftruncate(file, size) ||
		mmap(own.counters, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
	{
		perror(path);
		abort();
	}
	close(file);
}

__attribute__((constructor))
static void
join(void)
{
	own.counters = __start_pgweigh_counters;
	own.blocks = __start_pgweigh_blocks;
	own.count = __stop_pgweigh_blocks - __start_pgweigh_blocks;
	own.next = pgweigh_binaries;
	pgweigh_binaries = &own;
	if (getenv("PGWEIGH_COUNTERS") && own.count)
	{
		count_in_file();
		pthread_atfork(NULL, NULL, count_in_file);
	}
}
