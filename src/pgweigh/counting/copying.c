/*
 * Linked into each binary of a counting build.  The C library has no counters, so the linker
 * sends the calls through here whose work goes by a number of bytes.
 */
#include <stddef.h>

/* Everyone defines it, and the dynamic linker binds all to the first. */
__attribute__((weak, visibility("default"))) unsigned long pgweigh_copied;

#define WRAP(name, Second) \
	extern void *__real_##name(void *target, Second second, size_t bytes); \
	__attribute__((visibility("hidden"))) void * \
	__wrap_##name(void *target, Second second, size_t bytes) \
	{ \
		pgweigh_copied += bytes; \
		return __real_##name(target, second, bytes); \
	}

WRAP(memcpy, const void *)
WRAP(memmove, const void *)
WRAP(memset, int)

extern size_t __real_strlen(const char *text);

__attribute__((visibility("hidden"))) size_t
__wrap_strlen(const char *text)
{
	size_t		bytes = __real_strlen(text);

	pgweigh_copied += bytes;
	return bytes;
}
