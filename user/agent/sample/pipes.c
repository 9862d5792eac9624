// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which steps are stages of one pipeline, by the pipes on their standard input and output. */

#include "agent/sample/tie_search.h"
#include "base/file.h"
#include "base/process.h"

#define NEIGHBOURS_LIMIT 1024 /* in one search */
#define SHELL_LEVELS 2 /* a stage may be a subshell */
#define REACH_LIMIT 16 /* pipes in each direction */

/* The inodes of its two pipes; 0: not a pipe. */
struct stage {
	uint64_t input, output;
};

/* What else the clients' shells run, as the sort in run A | sort | run B. */
struct neighbours {
	struct stage *stages;
	size_t count, read;
	pid_t *shells;
	size_t shell_count;
};

struct reach {
	uint64_t pipes[REACH_LIMIT];
	size_t count;
};

/* Unlike stat(), this asks no file system. */
static uint64_t pipe_at(pid_t pid, int fd)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", pid, fd);
	const char *inode;
	char target[32];

	if (pid == 0 || host.files->read_link(path, target, sizeof(target)) < 0)
		return 0;
	inode = skip_prefix(target, "pipe:[");
	return inode ? strtoull(inode, NULL, 10) : 0;
}

static struct stage read_stage(pid_t pid)
{
	return (struct stage){ pipe_at(pid, STDIN_FILENO), pipe_at(pid, STDOUT_FILENO) };
}

static void add_children(struct neighbours *neighbours, pid_t shell)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d/task/%d", shell, shell), *children = NULL;
	pid_t pid;

	for (size_t i = 0; i < neighbours->shell_count; i++)
		if (neighbours->shells[i] == shell)
			return;
	ARRAY_APPEND(neighbours->shells, neighbours->shell_count, shell);
	if (attribute_read(dir, "children", &children) < 0)
		return;
	for (char *next = children;
	     neighbours->read < NEIGHBOURS_LIMIT && (pid = (pid_t)strtol(next, &next, 10)) > 0;
	     neighbours->read++) {
		struct stage stage = read_stage(pid);

		if (stage.input && stage.output)
			ARRAY_APPEND(neighbours->stages, neighbours->count, stage);
	}
}

static void add_neighbours(struct neighbours *neighbours, pid_t pid)
{
	struct process_facts facts;

	for (int level = 0; level < SHELL_LEVELS; level++, pid = facts.parent) {
		if (thread_read(pid, &facts) < 0 || facts.parent <= 1)
			return;
		add_children(neighbours, facts.parent);
	}
}

static bool reaches(const struct reach *reach, uint64_t pipe)
{
	for (size_t i = 0; i < reach->count; i++)
		if (reach->pipes[i] == pipe)
			return true;
	return false;
}

/* That pipe, and those that its data go on to or have come through. */
static struct reach follow_pipe(const struct neighbours *neighbours, uint64_t pipe, bool onward)
{
	struct reach reach = { { pipe }, pipe != 0 };

	for (size_t i = 0; i < reach.count; i++) {
		for (size_t j = 0; j < neighbours->count && reach.count < REACH_LIMIT; j++) {
			const struct stage *stage = &neighbours->stages[j];
			uint64_t far = onward ? stage->output : stage->input;

			if ((onward ? stage->input : stage->output) == reach.pipes[i] &&
			    !reaches(&reach, far))
				reach.pipes[reach.count++] = far;
		}
	}
	return reach;
}

/* Two that write to one pipe, or read from one, do not depend on each other. */
void search_pipes(struct tie_search *search)
{
	AUTO_FREE struct stage *stages = xcalloc(search->step_count, sizeof(*stages));
	const struct searched_step *steps = search->steps;
	struct neighbours neighbours = {};
	bool any = false;

	for (size_t i = 0; i < search->step_count; i++) {
		if (steps[i].stuck)
			stages[i] = read_stage(steps[i].leader);
		if (stages[i].input || stages[i].output) {
			add_neighbours(&neighbours, steps[i].client);
			any = true;
		}
	}
	for (size_t i = 0; any && i < search->step_count; i++)
		if (!steps[i].stuck)
			stages[i] = read_stage(steps[i].leader);
	for (size_t i = 0; any && i < search->step_count; i++) {
		struct reach before, after;

		if (!steps[i].stuck)
			continue;
		before = follow_pipe(&neighbours, stages[i].input, false);
		after = follow_pipe(&neighbours, stages[i].output, true);
		for (size_t j = 0; j < search->step_count; j++)
			if (!steps[j].stuck &&
			    (reaches(&before, stages[j].output) ||
			     reaches(&after, stages[j].input)))
				add_tie(search, TIE_PIPE, &steps[j], &steps[i]);
	}
	free(neighbours.stages);
	free(neighbours.shells);
}
