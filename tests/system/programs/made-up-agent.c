// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * made-up-agent CPUS JOBS: answers status and jobs for a node of that size, so that views
 * can be tried on one larger than the guest. CPU n is n% busy (modulo 101); job n uses n MiB of
 * 100.
 */

#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/json.h"
#include "base/paths.h"
#include "protocol.h"

static json_t *made_up_status(long cpu_count, long job_count)
{
	json_t *cpus = json_array();

	for (int n = 0; n < cpu_count; n++)
		json_array_append_new(cpus,
				      json_pack("{s:i, s:f, s:i}", "cpu", n, "load",
						n % 101 / 100.0, "khz", 1000000 + 10000 * n));
	return json_pack("{s:s, s:o, s:{s:i}}", "node", "made-up", "cpus", cpus, "jobs", "running",
			 (int)job_count);
}

static json_t *made_up_jobs(long count)
{
	json_t *jobs = json_array();

	for (int n = 1; n <= count; n++)
		json_array_append_new(jobs,
				      json_pack("{s:i, s:o, s:s, s:I, s:{s:I}}", "id", n, "name",
						json_sprintf("計算%d", n), "state", "running",
						"anon_bytes", n * MIB, "limits", "memory_max",
						100 * MIB));
	return jobs;
}

static void serve(FILE *connection, long cpu_count, long job_count)
{
	char line[REQUEST_LIMIT_BYTES];

	while (fgets(line, sizeof(line), connection)) {
		json_t *result = strstr(line, "\"status\"") ? made_up_status(cpu_count, job_count) :
			strstr(line, "\"jobs\"")	    ? made_up_jobs(job_count) :
							      json_object();
		AUTO_JSON json_t *reply = json_pack("{s:o}", "result", result);
		AUTO_FREE char *text = json_line(reply);

		send(fileno(connection), text, strlen(text), MSG_NOSIGNAL);
	}
}

int main(int argc, char **argv)
{
	AUTO_FREE char *directory = run_path("");
	AUTO_FREE char *path = run_path(AGENT_SOCKET);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	if (argc != 3)
		return 2;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (make_directories(directory, 0755) < 0 ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, 8) < 0) {
		perror(path);
		return 1;
	}
	for (;;) {
		AUTO_FCLOSE FILE *connection = fdopen(accept(listener, NULL, NULL), "r");

		if (connection)
			serve(connection, strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
	}
}
