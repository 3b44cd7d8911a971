/*
 * pgweigh.h
 *	  Microbenchmarks that run inside a backend.  Include postgres.h first.
 *
 *	  PGWEIGH_SETUP() { ... }		optional; runs once in each backend, untimed
 *	  PGWEIGH_STEP(name) { ... }	one call of what is to be timed
 *	  pgweigh_keep(value)			makes the compiler work the value out
 *	  pgweigh_opaque(value)			the value, hidden from constant folding
 */
#ifndef PGWEIGH_H
#define PGWEIGH_H

typedef struct PgweighStep
{
	const char *name;			/* NULL for a set-up */
	void		(*body) (void);
	int			order;
	struct PgweighStep *next;
} PgweighStep;

extern void pgweigh_register(PgweighStep *step) __attribute__((visibility("hidden")));

/* The loop is in another file and calls through a pointer, so nothing is hoisted out of it. */
#define PGWEIGH_DEFINE(function, label) \
	static void function(void); \
	static void __attribute__((constructor)) function##_register(void) \
	{ \
		static PgweighStep step = {label, function, __COUNTER__, 0}; \
		pgweigh_register(&step); \
	} \
	static void function(void)

#define PGWEIGH_SETUP() PGWEIGH_DEFINE(pgweigh_setup, 0)
#define PGWEIGH_STEP(name) PGWEIGH_DEFINE(pgweigh_step_##name, #name)

#define pgweigh_keep(...) \
	do { \
		__auto_type pgweigh_kept = (__VA_ARGS__); \
		__asm__ __volatile__("" : : "r,m"(pgweigh_kept) : "memory"); \
	} while (0)

#define pgweigh_opaque(value) \
	__extension__({ \
		__auto_type pgweigh_hidden = (value); \
		__asm__ __volatile__("" : "+m"(pgweigh_hidden)); \
		pgweigh_hidden; \
	})

#endif							/* PGWEIGH_H */
