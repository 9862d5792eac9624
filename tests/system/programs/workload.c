// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * workload ACTION VALUE...: a job for tests and the demo, which does each action in turn.
 * Example: workload hold 100M ready /tmp/ready burn 2s await /tmp/go exit 3
 */

#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "base/units.h"

#define EXIT_BROKEN 120 /* unlike any status that a test expects */

struct region {
	volatile char *start;
	size_t bytes;
};

struct workload {
	struct region regions[64];
	size_t region_count;
	char **rest; /* the actions still to do */
	atomic_int *arrivals; /* shared with its forks */
};

/* Not base/clock.h, whose table of the machine cannot be linked statically. */
static uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

static _Noreturn void fail(const char *what, const char *why)
{
	fprintf(stderr, "workload: %s: %s\n", what, why);
	exit(EXIT_BROKEN);
}

static uint64_t parsed(int (*parse)(const char *, uint64_t *, struct error *), const char *text)
{
	struct error error;
	uint64_t value;

	if (parse(text, &value, &error) < 0)
		fail(text, error.text);
	return value;
}

static uint64_t duration_ns(const char *text)
{
	return streq(text, "forever") ? NO_VALUE : parsed(parse_duration, text);
}

static int count_of(const char *text)
{
	struct error error;
	int64_t count;

	if (parse_integer(text, 0, INT32_MAX, &count, &error) < 0)
		fail(text, error.text);
	return (int)count;
}

static uint64_t own_cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

static void spin_on(uint64_t (*clock_ns)(void), const char *time)
{
	uint64_t start_ns = clock_ns(), wanted_ns = duration_ns(time);

	while (clock_ns() - start_ns < wanted_ns)
		for (volatile int i = 0; i < 50000; i++)
			continue;
}

static void burn(struct workload *workload, const char *time)
{
	spin_on(own_cpu_ns, time);
}

static void spin(struct workload *workload, const char *time)
{
	spin_on(monotonic_ns, time);
}

static void write_pages(const struct region *region)
{
	size_t page_bytes = getpagesize();

	for (size_t offset = 0; offset < region->bytes; offset += page_bytes)
		region->start[offset] = 1;
}

static void add_region(struct workload *workload, const char *size, int flags)
{
	size_t bytes = parsed(parse_size, size);
	void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		fail(size, strerror(errno));
	if (workload->region_count == ARRAY_SIZE(workload->regions))
		fail(size, "too many regions");
	workload->regions[workload->region_count] = (struct region){ start, bytes };
	write_pages(&workload->regions[workload->region_count++]);
}

static void hold(struct workload *workload, const char *size)
{
	add_region(workload, size, MAP_PRIVATE);
}

static void share(struct workload *workload, const char *size)
{
	add_region(workload, size, MAP_SHARED);
}

static void hold_huge(struct workload *workload, const char *size)
{
	add_region(workload, size, MAP_PRIVATE | MAP_HUGETLB);
}

static void share_huge(struct workload *workload, const char *size)
{
	add_region(workload, size, MAP_SHARED | MAP_HUGETLB);
}

static void lock(struct workload *workload, const char *size)
{
	add_region(workload, size, MAP_PRIVATE | MAP_LOCKED);
}

static void touch(struct workload *workload, const char *time)
{
	uint64_t start_ns = monotonic_ns(), wanted_ns = duration_ns(time);

	do {
		for (size_t i = 0; i < workload->region_count; i++)
			write_pages(&workload->regions[i]);
	} while (monotonic_ns() - start_ns < wanted_ns);
}

static void release(struct workload *workload, const char *count)
{
	size_t left = streq(count, "all") ? workload->region_count : (size_t)count_of(count);

	for (; left && workload->region_count; left--) {
		const struct region *region = &workload->regions[--workload->region_count];

		munmap((void *)region->start, region->bytes);
	}
}

static void doze(struct workload *workload, const char *time)
{
	uint64_t ns = MIN(duration_ns(time), DURATION_LIMIT_NS);
	struct timespec left = { (time_t)(ns / NS_PER_SEC), (long)(ns % NS_PER_SEC) };

	while (nanosleep(&left, &left) < 0 && errno == EINTR)
		continue;
}

static void ready(struct workload *workload, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

	if (fd < 0 || dprintf(fd, "%d\n", getpid()) < 0)
		fail(path, strerror(errno));
}

static void await(struct workload *workload, const char *path)
{
	while (access(path, F_OK) < 0)
		doze(workload, "20ms");
}

static void fork_copies(struct workload *workload, const char *count)
{
	for (int left = count_of(count); left > 0; left--) {
		pid_t child = fork();

		if (child < 0)
			fail("fork", strerror(errno));
		if (child == 0)
			return;
	}
}

static void meet(struct workload *workload, const char *count)
{
	atomic_fetch_add(workload->arrivals, 1);
	while (atomic_load(workload->arrivals) < count_of(count))
		doze(workload, "5ms");
}

static void wait_for_child(pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) < 0)
		fail("cannot start a child", strerror(errno));
	if (status != 0)
		fail("a child", "failed");
}

static void fork_and_wait(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	wait_for_child(child);
}

static void storm(struct workload *workload, const char *count)
{
	for (int left = count_of(count); left > 0; left--)
		fork_and_wait();
}

static void storm_until(struct workload *workload, const char *path)
{
	int count = 0;

	for (; access(path, F_OK) < 0; count++)
		fork_and_wait();
	dprintf(STDOUT_FILENO, "%d\n", count);
}

static void bomb(struct workload *workload, const char *time)
{
	uint64_t start_ns = monotonic_ns(), wanted_ns = duration_ns(time);

	signal(SIGTERM, SIG_IGN);
	while (monotonic_ns() - start_ns < wanted_ns)
		if (fork() < 0)
			doze(workload, "200ms");
}

static void spawn(struct workload *workload, const char *program)
{
	pid_t child;

	errno = posix_spawnp(&child, program, NULL, NULL, (char *[]){ (char *)program, NULL },
			     environ);
	wait_for_child(errno ? -1 : child);
}

static void clone_into(struct workload *workload, const char *cgroup)
{
	AUTO_CLOSE int fd = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct clone_args how = { .flags = CLONE_INTO_CGROUP,
				  .exit_signal = SIGCHLD,
				  .cgroup = fd };
	pid_t child = (pid_t)syscall(SYS_clone3, &how, sizeof(how));

	if (child == 0)
		return;
	wait_for_child(child);
	exit(0);
}

static void *sleep_forever(void *workload)
{
	doze(workload, "forever");
	return NULL;
}

static void start_thread(void *(*run)(void *), void *context)
{
	pthread_t thread;
	int r = pthread_create(&thread, NULL, run, context);

	if (r)
		fail("cannot start a thread", strerror(r));
}

static void add_threads(struct workload *workload, const char *count)
{
	for (int left = count_of(count); left > 0; left--)
		start_thread(sleep_forever, workload);
}

static void *exec_the_rest(void *context)
{
	const struct workload *workload = context;

	workload->rest[-1] = "workload";
	execv("/proc/self/exe", workload->rest - 1);
	fail("exec", strerror(errno));
}

static void *do_the_rest(void *context);

static void pass_to_thread(struct workload *workload, const char *how)
{
	start_thread(streq(how, "exec") ? exec_the_rest : do_the_rest, workload);
	sleep_forever(workload);
}

static void say(struct workload *workload, const char *text)
{
	dprintf(STDOUT_FILENO, "%s\n", text);
}

static void name(struct workload *workload, const char *text)
{
	prctl(PR_SET_NAME, text);
}

static void leave(struct workload *workload, const char *status)
{
	exit(count_of(status));
}

static const struct action {
	const char *name;
	void (*run)(struct workload *workload, const char *value);
} actions[] = {
	{ "burn", burn }, /* TIME of CPU; any TIME may be "forever" */
	{ "spin", spin }, /* for TIME on the clock, however much CPU that gives */
	{ "hold", hold }, /* SIZE more of heap, every page written */
	{ "share", share }, /* the same, of shared memory */
	{ "lock", lock }, /* the same, of heap that cannot be swapped */
	{ "huge", hold_huge }, /* the same, of hugetlb pages */
	{ "share-huge", share_huge }, /* the same, shared with its forks */
	{ "touch", touch }, /* every page held, at least once, and again until TIME is over */
	{ "free", release }, /* the last COUNT regions, or "all" */
	{ "sleep", doze }, /* TIME */
	{ "ready", ready }, /* appends its pid to FILE */
	{ "await", await }, /* until FILE exists */
	{ "fork", fork_copies }, /* COUNT children, which do the rest too and are waited for */
	{ "meet", meet }, /* until COUNT of its forks have come this far */
	{ "storm", storm }, /* COUNT children that exit at once, one after another */
	{ "storm-until", storm_until }, /* the same until FILE exists, and prints how many */
	{ "bomb", bomb }, /* it and every child fork for TIME, and ignore SIGTERM */
	{ "spawn", spawn }, /* PROGRAM, by vfork, and waits for it */
	{ "clone-into", clone_into }, /* CGROUP gets a child, which alone does the rest */
	{ "threads", add_threads }, /* COUNT more, which sleep */
	{ "thread", pass_to_thread }, /* a new one does the rest: "itself", or by "exec" */
	{ "say", say }, /* TEXT, on standard output */
	{ "name", name }, /* TEXT becomes its comm */
	{ "exit", leave }, /* at once, with STATUS */
};

static const struct action *find_action(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (streq(actions[i].name, word))
			return &actions[i];
	fail(word, "no such action");
}

static void *do_the_rest(void *context)
{
	struct workload *workload = context;

	while (workload->rest[0]) {
		char **action = workload->rest;

		workload->rest += 2;
		find_action(action[0])->run(workload, action[1]);
	}
	while (wait(NULL) > 0)
		continue;
	exit(0);
}

int main(int argc, char **argv)
{
	struct workload workload = { .rest = argv + 1 };

	if (argc % 2 == 0)
		fail(argv[argc - 1], "each action takes one value");
	workload.arrivals = mmap(NULL, sizeof(*workload.arrivals), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	do_the_rest(&workload);
}
