// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each reader and command on a large input, and on one ten times as large.
 * See docs/reference/limits.md. */

#include <sys/wait.h>

#include "base/file.h"
#include "bench.h"
#include "policy/array.h"
#include "policy/dependency.h"
#include "protocol.h"

#define GROWTH 10
#define PARSES 100
#define TARGET_GROWTH 15 /* sorting, and caches that no longer hold it all, add to ten */

/* Shell text. `each` prints its format for 1 to $n, with that number for every %d. */
#define PRELUDE                                                    \
	"set -e; PATH=$(realpath \"$0\"):$PATH; cd \"$1\"; n=$2; " \
	"export " RUN_DIRECTORY_VARIABLE "=$PWD/run; "             \
	"each() { seq $n | awk -v f=\"$1\" '{ printf f, $1, $1, $1, $1, $1 }'; }; "
#define NODE "Type=Node IdleWatts=100 MaxWatts=400 DownWatts=9 PowerSaveWatts=5"
#define LAYOUT                                                                     \
	"{ echo Root=all; echo \"Entity=all Type=Center Enclosed=n[1-$n]\"; each " \
	"'Entity=n%d " NODE "\\n'; } >layout; "
#define CONTAINER                                                                                \
	"{\"id\":%d,\"size\":[1,1],\"priority\":0,\"partition\":\"\",\"am\":false,\"selected\":" \
	"false}"
#define JOB                                                                                       \
	"{\"id\":%d,\"name\":\"job%d\",\"user\":\"u%d\",\"uid\":%d,\"source\":\"run\",\"queue\":" \
	"\"default\",\"state\":\"running\",\"cpu_ns\":%d,\"request\":{\"cpus\":1},\"limits\":{}}"
#define ARRAY "array"
#define DEPENDENCIES "dependencies"
#define RECORD " | ballast-recording record rec 0 1000000000 public"

static char *falling_squares(const char *start, char separator, unsigned count)
{
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	fputs(start, out);
	for (; count > 0; count--)
		fprintf(out, "%c%u", separator, count * count);
	fclose(out);
	return text;
}

static int parse_array(unsigned size)
{
	AUTO_FREE char *text = falling_squares("0", ',', size);
	CLEANUP(array_clear) struct array array = {};

	return array_parse(text, ARRAY_SIZE_LIMIT, &array, &(struct error){});
}

static int parse_dependencies(unsigned size)
{
	AUTO_FREE char *text = falling_squares("afterok", ':', size);
	struct dependencies dependencies = {};
	int r = dependencies_parse(text, &dependencies, &(struct error){});

	free(dependencies.list);
	return r;
}

/* ballast does not wait for its helpers, so their time is not in its own. They have rows too. */
static const struct input {
	const char *name;
	unsigned size;
	const char *make; /* NULL: a history of that many jobs, in history.db */
	const char *command; /* or, for what only the agent reads, ARRAY or DEPENDENCIES */
} inputs[] = {
	{ "settings, [queue] sections", 999, "each '[queue q%d]\\nMaxTime=%dm\\nGrace=5s\\n' >conf",
	  "ballastd --check --config conf" },
	{ "settings, [partition] sections", 999, "each '[partition p%d] Priority=%d\\n' >conf",
	  "ballastd --check --config conf" },
	{ "settings, included files", 999,
	  "mkdir d; each '%d\\n' | while read i; do echo \"[qos q$i] Priority=1\" >d/$i; done; "
	  "echo 'Include d/*' >conf",
	  "ballastd --check --config conf" },
	{ "cgroup.conf, lines", 10000, "each 'CgroupPlugin=cgroup/v2 # %d\\n' >conf",
	  "ballast plan memory --cgroup-conf conf --mem 1G" },
	{ "layout, nodes", 10000, LAYOUT, "ballast plan power --layout layout" },
	{ "hostlist, names", 1500, LAYOUT "each 'n%d\\n' | sort -r | paste -sd, >list",
	  "ballast plan power --layout layout --busy \"$(cat list)\"" },
	{ "scenario, nodes", 10000, LAYOUT "each 'Nodes=n%d Demand=200\\n' >scenario",
	  "ballast plan cluster --layout layout --cap $((n * 200)) scenario" },
	{ "scenario, racks of 10 nodes with budgets", 500,
	  "{ echo Root=all; echo \"Entity=all Type=Center Enclosed=r[1-$n]\"; each 'Entity=r%d "
	  "Type=Center Enclosed=r%dn[0-9]\\nEntity=r%dn[0-9] " NODE
	  "\\n'; } >layout; each 'Center=r%d Budget=2000\\nNodes=r%dn[0-9] Demand=200\\n' "
	  ">scenario",
	  "ballast plan cluster --layout layout --cap $((n * 1800)) scenario" },
	{ "snapshot, apps", 2000,
	  "{ printf '{\"resources\":[\"memory\",\"vcores\"],\"settings\":{\"order_policy\":"
	  "\"priority_first\",\"minimum_allocation\":[1,1]},\"partitions\":[{\"name\":\"\","
	  "\"total\""
	  ":[%d,%d]}],\"queues\":[{\"name\":\"q\",\"ordering\":\"fifo\",\"preemption_disabled\":"
	  "false,\"user_limit\":{},\"partitions\":{\"\":{\"guaranteed\":[%d,%d],\"used\":[%d,%d],"
	  "\"pending\":[%d,%d],\"inter_queue_target\":[0,0]}},\"apps\":[' $n $n $n $n $n $n $n $n; "
	  "each '{\"id\":%d,\"user\":\"u%d\",\"priority\":%d,\"pending\":{\"\":[1,1]},"
	  "\"containers\":[" CONTAINER "]}\\n' | paste -sd,; echo ']}]}'; } >snapshot",
	  "ballast plan preempt snapshot" },
	{ "job script, lines", 10000, "{ echo '#!/bin/sh'; each 'echo this is line %d\\n'; } >job",
	  "ballast submit job" },
	{ "job script, directives", 100, "{ echo '#!/bin/sh'; each '#SBATCH --mem=%dM\\n'; } >job",
	  "ballast submit job" },
	{ "--export, variables", 1400, "each 'V%d=1\\n' | paste -sd, >list",
	  "ballast submit --export \"ALL,$(cat list)\" -- true" },
	{ "an array's unsorted indexes, 100 times", 500, ":", ARRAY },
	{ "dependencies, 100 times", 100, ":", DEPENDENCIES },
	{ "ballast jobs, jobs", 4000, "echo \"[$(each '" JOB "\\n' | paste -sd,)]\" >jobs.json",
	  "ballast jobs" },
	{ "ballast history --csv, jobs", 5000, NULL,
	  "ballast history --csv --database history.db" },
	{ "ballast-history, jobs sorted", 5000, NULL,
	  "echo '{\"op\":\"history\",\"sort\":\"cpu_ns\"}' | ballast-history read history.db" },
	{ "ballast-history, jobs summed", 20000, NULL,
	  "echo '{\"op\":\"usage\",\"by\":\"name\"}' | ballast-history read history.db" },
	{ "ballast events, recorded events", 5000,
	  "each 'event {\"time\":%d,\"type\":\"start\",\"job\":%d,\"uid\":0,\"message\":\"starts\"}"
	  "\\n' | awk '{ print } NR % 100 == 0 { print \"frame {\\\"start_time\\\":\" NR - 100 "
	  "\",\\\"end_time\\\":\" NR \"}\" }'" RECORD,
	  "ballast events --recording rec --since @1" },
	{ "ballast-recording, frames searched", 2000,
	  "each '%d\\n' | awk '{ print \"frame {\\\"start_time\\\":\" NR \",\\\"end_time\\\":\" NR "
	  "+ 1 \"}\" }'" RECORD,
	  "echo '{\"op\":\"recorded_frame\",\"place\":\"last\"}' | ballast-recording read rec" },
	{ "ballast top --at, jobs in the frame", 400,
	  "{ each 'use " JOB "\\n'; echo 'frame {\"start_time\":1,\"end_time\":60}'; }" RECORD,
	  "ballast top --recording rec --at @30" },
};

struct trial {
	char *directory, *size;
	pid_t agent; /* a stand-in, which answers from the files there */
	struct samples ms, mib;
};

static pid_t start_shell(const struct bench *bench, const struct trial *trial, const char *text)
{
	AUTO_FREE char *script = xasprintf("%s%s", PRELUDE, text);

	return start_program((char *[]){ "sh", "-c", script, (char *)bench->build_directory,
					 trial->directory, trial->size, NULL });
}

static void wait_for_success(pid_t pid, const char *what, struct rusage *ret)
{
	int status;

	if (wait4(pid, &status, 0, ret) < 0 || status != 0)
		die("this failed: %s", what);
}

static struct trial trial_open(const struct bench *bench, const struct input *input, unsigned size)
{
	struct trial trial = { xasprintf("%s/%td-%u", bench->scratch, input - inputs, size),
			       .size = xasprintf("%u", size) };
	AUTO_FREE char *stem = xasprintf("%s/history", trial.directory);
	const char *steps[] = {
		input->make ?: ":",
		"echo '{\"id\":1}' | tee submit.json submit_part.json >status.json",
		"timeout 9 sh -c 'until ballast status --json; do sleep 0.01; done'"
	};

	make_directories(trial.directory, 0755);
	/* In a child, so that its memory is not counted with the commands that we start. */
	if (!input->make) {
		pid_t pid = fork_child();

		if (pid == 0)
			_exit(make_history(stem, size) == 0);
		wait_for_success(pid, "making a history", NULL);
	}
	trial.agent = start_shell(bench, &trial,
				  "exec \"${PATH%%:*}/tests/system/programs/replay-agent\" .");
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		wait_for_success(start_shell(bench, &trial, steps[i]), steps[i], NULL);
	return trial;
}

static void trial_close(struct trial *trial)
{
	stop_program(trial->agent);
	free(trial->directory);
	free(trial->size);
}

static double timeval_ms(struct timeval time)
{
	return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static pid_t start_command(const struct bench *bench, const struct trial *trial,
			   const char *command)
{
	int (*parse)(unsigned size) = streq(command, ARRAY) ? parse_array :
		streq(command, DEPENDENCIES)		    ? parse_dependencies :
							      NULL;
	pid_t pid = parse ? fork_child() : start_shell(bench, trial, command);

	if (pid != 0 || !parse)
		return pid;
	for (int i = 0; i < PARSES; i++)
		if (parse(strtoul(trial->size, NULL, 10)) < 0)
			_exit(EXIT_FAILURE);
	_exit(EXIT_SUCCESS);
}

static void measure(const struct bench *bench, struct trial *trial, const struct input *input)
{
	struct rusage usage;

	wait_for_success(start_command(bench, trial, input->command), input->name, &usage);
	samples_add(&trial->ms, timeval_ms(usage.ru_utime) + timeval_ms(usage.ru_stime));
	samples_add(&trial->mib, (double)usage.ru_maxrss / KIB);
}

static void report_growth(struct bench *bench, const char *what, const struct samples *small,
			  const struct samples *large)
{
	AUTO_FREE char *title = xasprintf("%s, %.1f to %.1f: times", what, samples_median(small),
					  samples_median(large));
	struct samples ratios = {};

	for (size_t i = 0; i < small->count; i++)
		samples_add(&ratios, large->values[i] / small->values[i]);
	report(bench, title, &ratios, TARGET_GROWTH);
}

void bench_growth(struct bench *bench)
{
	for (const struct input *input = inputs; input < inputs + ARRAY_SIZE(inputs); input++) {
		struct trial small = trial_open(bench, input, input->size);
		struct trial large = trial_open(bench, input, GROWTH * input->size);

		heading(bench, "%s: from %s to %s", input->name, small.size, large.size);
		for (int round = 0; round < FEWEST_SAMPLES; round++) {
			measure(bench, &small, input);
			measure(bench, &large, input);
		}
		report_growth(bench, "CPU ms", &small.ms, &large.ms);
		report_growth(bench, "peak MiB", &small.mib, &large.mib);
		trial_close(&small);
		trial_close(&large);
	}
}
