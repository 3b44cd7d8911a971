/* What the parts of a counting build agree on. */
#include <stdint.h>

typedef struct Block
{
	uint64_t	function;		/* its fingerprint */
	uint32_t	number;			/* within the function, whose entry is 0 */
	uint32_t	weight;			/* its instructions */
} Block;

/* The server, or a module. */
typedef struct Binary
{
	uint64_t   *counters;
	const Block *blocks;
	long		count;
	char	   *seen;
	struct Binary *next;
} Binary;

/* Everyone defines it, and the dynamic linker binds all to the first. */
__attribute__((weak, visibility("default"))) Binary *pgweigh_binaries;
