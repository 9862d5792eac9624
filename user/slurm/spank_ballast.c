// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Tells the agent of each step's allocation. See docs/reference/slurm.md.
 *
 * This runs inside slurmstepd, so it uses libc alone, allocates nothing, exports only its hooks,
 * waits for a bounded time, and always reports success.
 */

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>

#include "base/util.h"
#include "protocol.h"

/* Only the prolog is told these by Slurm itself, so it leaves them here for the steps. */
#define NOTES_DIRECTORY "/run/spank_ballast"
#define NAME_LIMIT 64
#define DEFAULT_TIMEOUT_MS 200
#define TIMEOUT_LIMIT_MS 10000

SPANK_PLUGIN(ballast, 1)

struct options {
	bool summary;
	long timeout_ms;
};

struct text {
	char data[8 * KIB];
	size_t length;
};

static struct options read_options(int count, char **words)
{
	struct options options = { .timeout_ms = DEFAULT_TIMEOUT_MS };

	for (int i = 0; i < count; i++) {
		const char *value = skip_prefix(words[i], "timeout_ms=");
		char *end = NULL;
		long ms = value ? strtol(value, &end, 10) : 0;

		if (streq(words[i], "summary"))
			options.summary = true;
		else if (value && end > value && !*end && ms >= 0 && ms <= TIMEOUT_LIMIT_MS)
			options.timeout_ms = ms;
		else if (spank_context() == S_CTX_SLURMD)
			slurm_error(
				"spank_ballast: passing over \"%s\" in plugstack.conf; the options "
				"are summary and timeout_ms=0..%d",
				words[i], TIMEOUT_LIMIT_MS);
	}
	return options;
}

static void PRINTF_LIKE(2) append(struct text *text, const char *format, ...)
{
	size_t room = sizeof(text->data) - text->length;
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(text->data + text->length, room, format, arguments);
	va_end(arguments);
	if (length > 0)
		text->length += MIN((size_t)length, room - 1);
}

/* A name that JSON would have to escape is left to the controller to tell. */
static void append_name(struct text *request, const char *key, const char *name)
{
	if (!name || !*name || strlen(name) > NAME_LIMIT)
		return;
	for (const char *c = name; *c; c++)
		if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
			return;
	append(request, ",\"%s\":\"%s\"", key, name);
}

static void append_variable(struct text *request, const char *key, const char *variable)
{
	const char *text = getenv(variable) ?: "";

	if (isdigit((unsigned char)*text))
		append(request, ",\"%s\":%u", key, (uint32_t)strtoul(text, NULL, 10));
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / (long)NS_PER_MS;
}

/* Never waits: an agent whose backlog is full counts as down. */
static int connect_to(const char *path)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return take_fd(&fd);
}

/* Finishes the request and sends it. A slow agent still reads it later; the reply is then empty. */
static void ask(struct text *request, long timeout_ms, struct text *reply)
{
	AUTO_CLOSE int fd = connect_to(RUN_DIRECTORY "/" AGENT_SOCKET);
	long deadline_ms = now_ms() + timeout_ms;

	if (fd < 0)
		fd = connect_to(RUN_DIRECTORY "/" OBSERVER_SOCKET);
	append(request, "}\n");
	if (fd < 0 || send(fd, request->data, request->length, MSG_NOSIGNAL) < 0)
		return;
	for (long left_ms; !strchr(reply->data, '\n') && (left_ms = deadline_ms - now_ms()) > 0;) {
		ssize_t size;

		if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)left_ms) <= 0)
			continue;
		size = read(fd, reply->data + reply->length,
			    sizeof(reply->data) - reply->length - 1);
		if (size <= 0)
			return;
		reply->length += size;
	}
}

static uint32_t item_u32(spank_t spank, spank_item_t item)
{
	uint32_t value = 0;

	spank_get_item(spank, item, &value);
	return value;
}

static uint64_t item_bytes(spank_t spank, spank_item_t item)
{
	uint64_t mib = 0;

	spank_get_item(spank, item, &mib);
	return mib > UINT32_MAX ? 0 : mib * MIB; /* above that are Slurm's marks for "none" */
}

static void begin_request(spank_t spank, const char *op, struct text *request)
{
	uint32_t step = item_u32(spank, S_JOB_STEPID);

	append(request, "{\"version\":%d,\"op\":\"%s\",\"job_id\":%u", PROTOCOL_VERSION, op,
	       item_u32(spank, S_JOB_ID));
	if (step == SLURM_BATCH_SCRIPT)
		append_name(request, "step", "batch");
	else if (step == SLURM_EXTERN_CONT)
		append_name(request, "step", "extern");
	else if (step == SLURM_INTERACTIVE_STEP)
		append_name(request, "step", "interactive");
	else
		append(request, ",\"step\":\"%u\"", step);
}

struct note_path {
	char text[sizeof(NOTES_DIRECTORY "/4294967295")];
};

static struct note_path note_path(spank_t spank)
{
	struct note_path path;

	snprintf(path.text, sizeof(path.text), NOTES_DIRECTORY "/%u", item_u32(spank, S_JOB_ID));
	return path;
}

static void append_note(spank_t spank, struct text *request)
{
	AUTO_CLOSE int fd = open(note_path(spank).text, O_RDONLY | O_CLOEXEC);
	char note[512] = "";

	if (fd >= 0 && read(fd, note, sizeof(note) - 1) > 0 && strchr(note, '\n'))
		append(request, "%.*s", (int)strcspn(note, "\n"), note);
}

/* Of a list such as 0-3,8. */
static unsigned long count_cores(const char *list)
{
	unsigned long count = 0;

	for (char *rest; list && isdigit((unsigned char)*list); list = rest + (*rest == ',')) {
		unsigned long first = strtoul(list, &rest, 10);
		unsigned long last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : first;

		count += subtract_or_zero(last, first) + 1;
	}
	return count;
}

static void append_cpus(spank_t spank, struct text *request)
{
	const char *cores = NULL;
	uint16_t cpus = 0;

	spank_get_item(spank, S_JOB_NCPUS, &cpus);
	spank_get_item(spank, S_JOB_ALLOC_CORES, &cores);
	append(request, ",\"step_cpus\":%u,\"job_cpus\":%lu", cpus,
	       MIN(MAX(count_cores(cores), cpus), UINT16_MAX));
}

/* For any step but a script, slurmstepd takes these from the user's environment. */
static void append_array(spank_t spank, struct text *request)
{
	uint32_t index = item_u32(spank, S_JOB_ARRAY_TASK_ID);

	if (item_u32(spank, S_JOB_STEPID) == SLURM_BATCH_SCRIPT && index < NO_VAL &&
	    item_u32(spank, S_JOB_ARRAY_ID))
		append(request, ",\"array_job_id\":%u,\"array_task_id\":%u",
		       item_u32(spank, S_JOB_ARRAY_ID), index);
}

/* The user controls this, and can gain by it only what --cpu-freq gives. */
static bool sets_frequency(spank_t spank)
{
	char value[NAME_LIMIT] = "";

	return spank_getenv(spank, "SLURM_CPU_FREQ_REQ", value, sizeof(value)) == ESPANK_SUCCESS &&
		*value;
}

int slurm_spank_init(spank_t spank, int count, char **words)
{
	struct options options = read_options(count, words);
	struct text request = {}, reply = {};

	/* slurmstepd is about to save the present frequency, which must not be the agent's. */
	if (spank_context() == S_CTX_REMOTE && sets_frequency(spank)) {
		begin_request(spank, "slurm_frequency", &request);
		ask(&request, options.timeout_ms, &reply);
	}
	return ESPANK_SUCCESS;
}

int slurm_spank_job_prolog(spank_t spank, int count, char **words)
{
	unsigned long nodes = strtoul(getenv("SLURM_JOB_NUM_NODES") ?: "", NULL, 10);
	AUTO_CLOSE int fd = -1;
	struct text note = {};

	append(&note, ",\"nodes\":%u", (uint32_t)nodes);
	append_name(&note, "partition", getenv("SLURM_JOB_PARTITION"));
	append_name(&note, "qos", getenv("SLURM_JOB_QOS"));
	append_name(&note, "account", getenv("SLURM_JOB_ACCOUNT"));
	append_name(&note, "cluster", getenv("SLURM_CLUSTER_NAME"));
	append_variable(&note, "het_job_id", "SLURM_HET_JOB_ID");
	append_variable(&note, "restart_count", "SLURM_JOB_RESTART_COUNT");
	mkdir(NOTES_DIRECTORY, 0700);
	fd = open(note_path(spank).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd >= 0)
		dprintf(fd, "%s\n", note.data);
	return ESPANK_SUCCESS;
}

int slurm_spank_job_epilog(spank_t spank, int count, char **words)
{
	unlink(note_path(spank).text);
	return ESPANK_SUCCESS;
}

/* By now the step has its cgroups and Slurm's limits, and its tasks wait for this hook. */
int slurm_spank_task_post_fork(spank_t spank, int count, char **words)
{
	struct text request = {}, reply = {};
	int task = 0;

	spank_get_item(spank, S_TASK_ID, &task);
	if (task > 0)
		return ESPANK_SUCCESS;
	begin_request(spank, "slurm_start", &request);
	append(&request, ",\"uid\":%u,\"job_mem_bytes\":%" PRIu64 ",\"step_mem_bytes\":%" PRIu64,
	       item_u32(spank, S_JOB_UID), item_bytes(spank, S_JOB_ALLOC_MEM),
	       item_bytes(spank, S_STEP_ALLOC_MEM));
	append_cpus(spank, &request);
	if (sets_frequency(spank))
		append(&request, ",\"sets_frequency\":true");
	append_array(spank, &request);
	append_note(spank, &request);
	ask(&request, read_options(count, words).timeout_ms, &reply);
	return ESPANK_SUCCESS;
}

/* slurmstepd's standard error is the job's. If that is a full pipe, the line is dropped. */
static void print_summary(const struct text *reply)
{
	static const char key[] = "\"summary\":\"";
	const char *summary = strstr(reply->data, key);
	struct pollfd output = { .fd = STDERR_FILENO, .events = POLLOUT };

	if (!summary || poll(&output, 1, 0) <= 0 || output.revents != POLLOUT)
		return;
	summary += strlen(key);
	dprintf(STDERR_FILENO, "ballast: %.*s\n", (int)strcspn(summary, "\""), summary);
}

int slurm_spank_task_exit(spank_t spank, int count, char **words)
{
	/* A slurmstepd serves one step, and its hooks have nowhere else to keep anything. */
	static uint32_t ended;
	static int worst_status;
	struct options options = read_options(count, words);
	struct text request = {}, reply = {};
	int status = 0;

	spank_get_item(spank, S_TASK_EXIT_STATUS, &status);
	worst_status = MAX(worst_status, status & UINT16_MAX);
	if (++ended < item_u32(spank, S_JOB_LOCAL_TASK_COUNT))
		return ESPANK_SUCCESS;
	begin_request(spank, "slurm_end", &request);
	append(&request, ",\"status\":%d", worst_status);
	ask(&request, options.timeout_ms, &reply);
	if (options.summary)
		print_summary(&reply);
	return ESPANK_SUCCESS;
}
