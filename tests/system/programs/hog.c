// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * hog [OPTION]... SIZE: takes that much memory and fills it, for the guard's tests and benchmark.
 *   --rate SIZE    takes only that much a second
 *   --passes N     then reads it all that many times, and exits 1 if any of it has changed
 *   --until FILE   before those, waits for the file; with --busy it reads meanwhile
 *   --log FILE     appends "start PID", "full PID" and "done PID"
 *   --name NAME    its process name
 *   --trap         exits 3 from a handler for SIGINT
 */

#include <fcntl.h>
#include <getopt.h>
#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/units.h"

#define STEP_BYTES (256 * KIB)

struct hog {
	volatile uint64_t *words;
	uint64_t bytes, rate_bytes;
	long passes;
	const char *until, *log;
	bool busy;
};

static uint64_t size_of(const char *text)
{
	struct error error;
	uint64_t bytes;

	if (parse_size(text, &bytes, &error) == 0)
		return bytes;
	fprintf(stderr, "hog: %s\n", error.text);
	exit(EXIT_USAGE);
}

static double now_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void note(const struct hog *hog, const char *what)
{
	AUTO_CLOSE int fd = hog->log ? open(hog->log, O_WRONLY | O_APPEND | O_CREAT, 0666) : -1;

	if (fd >= 0)
		dprintf(fd, "%s %d\n", what, getpid());
}

/* Time for which it was kept waiting is not made up. */
static void fill(const struct hog *hog)
{
	size_t page_words = getpagesize() / sizeof(uint64_t);
	double due = now_seconds();

	for (size_t i = 0; i < hog->bytes / sizeof(uint64_t); i += page_words) {
		hog->words[i] = i + 1;
		if (!hog->rate_bytes || i * sizeof(uint64_t) % STEP_BYTES)
			continue;
		due = fmax(due + (double)STEP_BYTES / (double)hog->rate_bytes,
			   now_seconds() - 0.05);
		usleep((useconds_t)(fmax(due - now_seconds(), 0) * 1e6));
	}
}

static void check(const struct hog *hog)
{
	size_t page_words = getpagesize() / sizeof(uint64_t);

	for (size_t i = 0; i < hog->bytes / sizeof(uint64_t); i += page_words)
		if (hog->words[i] != i + 1)
			exit(EXIT_FAILURE);
}

static void on_interrupt(int number)
{
	_exit(3);
}

static void take_options(struct hog *hog, int argc, char **argv)
{
	static const struct option options[] = {
		{ "rate", required_argument, NULL, 'r' },
		{ "passes", required_argument, NULL, 'p' },
		{ "until", required_argument, NULL, 'u' },
		{ "busy", no_argument, NULL, 'b' },
		{ "log", required_argument, NULL, 'l' },
		{ "name", required_argument, NULL, 'n' },
		{ "trap", no_argument, NULL, 't' },
		{},
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) >= 0;) {
		if (option == 'r')
			hog->rate_bytes = size_of(optarg);
		else if (option == 'p')
			hog->passes = strtol(optarg, NULL, 10);
		else if (option == 'u')
			hog->until = optarg;
		else if (option == 'b')
			hog->busy = true;
		else if (option == 'l')
			hog->log = optarg;
		else if (option == 'n')
			prctl(PR_SET_NAME, optarg);
		else if (option == 't')
			signal(SIGINT, on_interrupt);
		else
			exit(EXIT_USAGE);
	}
	hog->bytes = size_of(optind + 1 == argc ? argv[optind] : "");
}

int main(int argc, char **argv)
{
	struct hog hog = {};

	take_options(&hog, argc, argv);
	note(&hog, "start");
	hog.words = mmap(NULL, hog.bytes, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (hog.words == MAP_FAILED)
		return EXIT_FAILURE;
	/* Like a heap of small objects, and the same whatever the kernel's default. */
	madvise((void *)hog.words, hog.bytes, MADV_NOHUGEPAGE);
	fill(&hog);
	note(&hog, "full");
	while (hog.until && access(hog.until, F_OK) < 0) {
		if (hog.busy)
			check(&hog);
		usleep(200000);
	}
	for (long pass = 0; pass < hog.passes; pass++)
		check(&hog);
	note(&hog, "done");
	return EXIT_SUCCESS;
}
