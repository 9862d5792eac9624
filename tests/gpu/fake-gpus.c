// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Makes the made-up GPUs, changes them and tells the truth about them. See tests/system/gpus.bash.
 */

#include <err.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/units.h"
#include "gpu/state.h"

static const char help[] =
	"Usage: fake-gpus create DIRECTORY COUNT [nodes]\n"
	"       fake-gpus fault|mend NAME [INDEX]\n"
	"       fake-gpus reload\n"
	"       fake-gpus gpu INDEX uuid|minor|cuda|pci|limit|writes|watts|used|energy\n"
	"       fake-gpus gpu INDEX limit=WATTS|memory=SIZE|name=TEXT|pci=ADDRESS\n"
	"       fake-gpus process PID state|progress|utilization=PERCENT|watts=WATTS\n";

static _Noreturn void usage(void)
{
	fputs(help, stderr);
	exit(EXIT_USAGE);
}

static unsigned number(const char *text, int64_t most)
{
	struct error error;
	int64_t value;

	if (parse_integer(text, 0, most, &value, &error) < 0)
		errx(EXIT_USAGE, "%s", error.text);
	return value;
}

/* From three GPUs on, no GPU has the same number in any two of the three orders. */
static void describe(struct fake_gpu *gpu, unsigned index, unsigned count)
{
	snprintf(gpu->uuid, sizeof(gpu->uuid), "GPU-%08x-57a2-4d10-8000-%012x",
		 (index + 1) * 0x9e3779b9, index);
	snprintf(gpu->name, sizeof(gpu->name), "Stand-in GPU");
	snprintf(gpu->pci, sizeof(gpu->pci), "0000:%02x:00.0", (0xa0 + index) & 0xff);
	gpu->minor = (index + 1) % count;
	gpu->cuda_number = (index + count - 1) % count;
	gpu->memory_bytes = 16 * GIB;
	gpu->limit_mw = DEFAULT_LIMIT_MW;
	for (int i = 0; i < MEAN_STEPS; i++)
		gpu->drawn_mw[i] = IDLE_MW;
}

static void create(const char *directory, unsigned count, bool has_nodes)
{
	static struct state fresh;
	AUTO_FREE char *path = xasprintf("%s/" STATE_FILE, directory);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	fresh.gpu_count = count;
	fresh.has_nodes = has_nodes;
	fresh.steps = now_ns() / STEP_NS;
	for (unsigned i = 0; i < count; i++) {
		describe(&fresh.gpus[i], i, count);
		printf("%s %u\n", fresh.gpus[i].uuid, fresh.gpus[i].minor);
	}
	if (fd < 0 || fchmod(fd, 0666) < 0 || write_all(fd, &fresh, sizeof(fresh)) < 0)
		err(EXIT_FAILURE, "%s", path);
}

static struct fake_gpu *gpu_at(const char *index)
{
	return &state->gpus[number(index, (int64_t)state->gpu_count - 1)];
}

static void set_fault(const char *name, const char *index, bool on)
{
	_Atomic uint64_t *faults = index ? &gpu_at(index)->faults : &state->faults;
	int fault = fault_named(name);

	if (fault < 0)
		errx(EXIT_USAGE, "there is no fault \"%s\"", name);
	if (on)
		*faults |= UINT64_C(1) << fault;
	else
		*faults &= ~(UINT64_C(1) << fault);
}

static void set_gpu(struct fake_gpu *gpu, const char *word, const char *value)
{
	struct error error;

	if (skip_prefix(word, "limit="))
		gpu->limit_mw = 1000 * number(value, 10000);
	else if (skip_prefix(word, "name="))
		snprintf(gpu->name, sizeof(gpu->name), "%s", value);
	else if (skip_prefix(word, "pci="))
		snprintf(gpu->pci, sizeof(gpu->pci), "%s", value);
	else if (!skip_prefix(word, "memory=") || parse_size(value, &gpu->memory_bytes, &error) < 0)
		usage();
}

static void do_gpu(struct fake_gpu *gpu, const char *word)
{
	if (strchr(word, '='))
		set_gpu(gpu, word, strchr(word, '=') + 1);
	else if (streq(word, "uuid") || streq(word, "pci"))
		puts(streq(word, "uuid") ? gpu->uuid : gpu->pci);
	else if (streq(word, "minor") || streq(word, "cuda"))
		printf("%u\n", streq(word, "minor") ? gpu->minor : gpu->cuda_number);
	else if (streq(word, "limit") || streq(word, "watts"))
		printf("%u\n", (streq(word, "limit") ? gpu->limit_mw : gpu_drawn_mw(gpu)) / 1000);
	else if (streq(word, "writes"))
		printf("%u\n", gpu->limit_writes);
	else if (streq(word, "used") || streq(word, "energy"))
		printf("%" PRIu64 "\n", streq(word, "used") ? gpu_used_bytes(gpu) : gpu->energy_mj);
	else
		usage();
}

static void do_process(const char *pid, const char *word)
{
	static const char *const states[] = { "running", "locked", "checkpointed", "failed" };
	struct client *client = client_find((int)number(pid, INT_MAX));

	if (!client)
		errx(EXIT_FAILURE, "process %s is no gpu-load", pid);
	if (streq(word, "state"))
		puts(client->copying ? "copying" : states[client->state]);
	else if (streq(word, "progress"))
		printf("%" PRIu64 "\n", client->progress_ms);
	else if (skip_prefix(word, "utilization="))
		client->percent = number(strchr(word, '=') + 1, 100);
	else if (skip_prefix(word, "watts="))
		client->wanted_mw = 1000 * number(strchr(word, '=') + 1, 2000);
	else
		usage();
}

int main(int argc, char **argv)
{
	if (argc >= 4 && streq(argv[1], "create")) {
		create(argv[2], number(argv[3], FAKE_GPUS_LIMIT),
		       argv[4] && streq(argv[4], "nodes"));
		return 0;
	}
	if (argc < 2)
		usage();
	if (!state_open())
		errx(EXIT_FAILURE, "there are no made-up GPUs; add_gpus makes them");
	sensors_advance();
	if (argc >= 3 && (streq(argv[1], "fault") || streq(argv[1], "mend")))
		set_fault(argv[2], argv[3], streq(argv[1], "fault"));
	else if (streq(argv[1], "reload"))
		driver_reload();
	else if (argc == 4 && streq(argv[1], "gpu"))
		do_gpu(gpu_at(argv[2]), argv[3]);
	else if (argc == 4 && streq(argv[1], "process"))
		do_process(argv[2], argv[3]);
	else
		usage();
	return 0;
}
