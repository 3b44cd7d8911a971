/*
 * Preloaded into a server, this notes which of the given instructions run.
 *
 * Each gets a breakpoint, which removes itself when it is first hit, so the
 * server soon runs at full speed. SIGWINCH plants them again; PostgreSQL has
 * no use for that signal, and other programs ignore it.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define INT3 0xcc

/* The file that PGWEIGH_SITES names: `count` sites, then a byte for each, then one for success. */
struct site
{
	char		binary[56];
	uint64_t	address;
};

struct breakpoint
{
	uint8_t    *place;
	uint32_t	site;
	uint8_t		original;
};

static const struct site *sites;
static volatile uint8_t *hits;
static size_t count;
static uint8_t *is_loaded;
static struct breakpoint *breakpoints;	/* sorted by place */
static size_t loaded;

static int
by_place(const void *a, const void *b)
{
	const uint8_t *one = ((const struct breakpoint *) a)->place;
	const uint8_t *other = ((const struct breakpoint *) b)->place;

	return (one > other) - (one < other);
}

static void
plant(int signal_number)
{
	for (size_t i = 0; i < loaded; i++)
		if (*breakpoints[i].place != INT3)	/* a write would copy the page */
			*breakpoints[i].place = INT3;
}

static void
trapped(int signal_number, siginfo_t *info, void *context)
{
	greg_t	   *next = &((ucontext_t *) context)->uc_mcontext.gregs[REG_RIP];
	struct breakpoint key = {(uint8_t *) *next - 1};
	struct breakpoint *found = bsearch(&key, breakpoints, loaded, sizeof key, by_place);

	if (!found)
		abort();
	hits[found->site] = 1;
	*found->place = found->original;
	--*next;
}

static int
add_binary(struct dl_phdr_info *binary, size_t size, void *unused)
{
	const char *name = *binary->dlpi_name ? basename(binary->dlpi_name) : "postgres";
	size_t		before = loaded;

	for (size_t i = 0; i < count; i++)
		if (!is_loaded[i] && strcmp(sites[i].binary, name) == 0)
		{
			uint8_t    *place = (uint8_t *) (binary->dlpi_addr + sites[i].address);

			breakpoints[loaded++] = (struct breakpoint) {place, i, *place};
			is_loaded[i] = 1;
		}
	for (int i = 0; loaded > before && i < binary->dlpi_phnum; i++)
	{
		const ElfW(Phdr) *segment = &binary->dlpi_phdr[i];
		uintptr_t	start = binary->dlpi_addr + segment->p_vaddr;
		uintptr_t	page = start - start % getpagesize();

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
			mprotect((void *) page, start - page + segment->p_memsz,
					 PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		{
			hits[count] = 0;	/* as under SELinux */
			loaded = before;
		}
	}
	return 0;
}

static void
add_new_binaries(void)
{
	sigset_t	all,
				earlier;
	size_t		before = loaded;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &earlier);
	dl_iterate_phdr(add_binary, NULL);
	if (loaded > before)
	{
		qsort(breakpoints, loaded, sizeof *breakpoints, by_place);
		plant(0);
	}
	sigprocmask(SIG_SETMASK, &earlier, NULL);
}

void *
dlopen(const char *file, int mode)
{
	void	   *(*real) (const char *, int) = dlsym(RTLD_NEXT, "dlopen");
	void	   *handle = real(file, count ? mode | RTLD_NODELETE : mode);

	if (handle && count)
		add_new_binaries();
	return handle;
}

__attribute__((constructor)) static void
start(void)
{
	struct sigaction action = {.sa_flags = SA_RESTART};
	const char *path = getenv("PGWEIGH_SITES");
	int			file;
	off_t		size;

	if (!path || strcmp(program_invocation_short_name, "postgres") != 0 ||
		(file = open(path, O_RDWR)) < 0)
		return;
	size = lseek(file, 0, SEEK_END);
	sites = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	close(file);
	if (sites == MAP_FAILED)
		return;
	count = size / (sizeof *sites + 1);
	hits = (uint8_t *) (sites + count);
	hits[count] = 1;
	is_loaded = calloc(count, 1);
	breakpoints = calloc(count, sizeof *breakpoints);

	sigfillset(&action.sa_mask);
	action.sa_handler = plant;
	sigaction(SIGWINCH, &action, NULL);
	action.sa_sigaction = trapped;
	action.sa_flags |= SA_SIGINFO;
	sigaction(SIGTRAP, &action, NULL);
	add_new_binaries();
}
