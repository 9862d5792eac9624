// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * ballast-launch becomes a submitted job. As root it only asks the agent who the job is to be, and
 * opens two files of the agent's. It reads what the user has written once it is that user.
 */

#include <fcntl.h>
#include <libgen.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/xattr.h>

#include "base/client.h"
#include "base/helper.h"
#include "base/job_name.h"
#include "base/log.h"
#include "base/process.h"
#include "launch/become.h"
#include "launch/start.h"
#include "protocol.h"

#define RECONNECT_INTERVAL_MS 100

static const char help[] =
	"Usage: ballast-launch [--detach] JOB\n"
	"\n"
	"Becomes the submitted job with that id, once ballastd has placed it in the job's\n"
	"cgroup. ballastd starts it, through systemd if that runs. It is not for people.\n";

static json_t *request_about(const char *op, const char *job)
{
	json_t *request = request_new(op);

	json_put_text(request, "job", job);
	return request;
}

/* An observer answers only while the agent is away. */
static bool agent_is_away(int r)
{
	return r == -ENOTCONN || r == -EROFS || r == -ETIMEDOUT || r == -EAGAIN;
}

/* The connection is root's, so it is closed on return. */
static int ask_for_cue(const char *job, json_t **ret, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_about("launch", job);
	int r = client_connect(&client, error) ?: client_send(&client, request, -1, error);

	while (r == 0) {
		AUTO_JSON json_t *message = NULL;

		r = client_receive(&client, &message, error);
		if (json_object_get(message, "finished"))
			return error_set(error, -ECANCELED, "job %s has ended before its start",
					 job);
		if (json_object_get(message, "started")) {
			*ret = TAKE_PTR(message);
			break;
		}
	}
	return r;
}

static struct launch_facts facts_from(const json_t *cue)
{
	const json_t *job = json_object_get(cue, "job"), *array = json_object_get(cue, "array");
	const json_t *request = json_object_get(job, "request");

	return (struct launch_facts){
		.of = { json_get_u64(job, "id"), json_get_u64(job, "array_job_id"),
			json_get_u64(job, "array_task_id"), json_get_text(job, "name") ?: "",
			json_get_text(job, "user") ?: "", json_get_text(cue, "node") ?: "" },
		.queue = json_get_text(job, "queue") ?: "",
		.cpus = fmax(json_get_real(request, "cpus"), 0),
		.mem_bytes = json_get_int(request, "mem_bytes"),
		.threads = json_get_int(cue, "threads"),
		.array_count = json_get_int(array, "tasks"),
		.array_min = json_get_int(array, "first"),
		.array_max = json_get_int(array, "last"),
		.array_step = json_get_int(array, "step"),
		.requeues = json_get_int(job, "requeues"),
		.gpus = json_get_int(request, "gpus"),
		.gpu_variables = json_object_get(cue, "gpu_variables"),
		.keep_runtimes = json_get_bool(cue, "keep_runtimes"),
	};
}

/* Through an access control list, so that the file stays root's and they cannot make it grow. */
static int let_user_read(int fd, uid_t uid)
{
	const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} list = { { POSIX_ACL_XATTR_VERSION },
		   { { ACL_USER_OBJ, ACL_READ | ACL_EXECUTE, ACL_UNDEFINED_ID },
		     { ACL_USER, ACL_READ | ACL_EXECUTE, uid },
		     { ACL_GROUP_OBJ, 0, ACL_UNDEFINED_ID },
		     { ACL_MASK, ACL_READ | ACL_EXECUTE, ACL_UNDEFINED_ID },
		     { ACL_OTHER, 0, ACL_UNDEFINED_ID } } };

	if (fsetxattr(fd, "system.posix_acl_access", &list, sizeof(list), 0) == 0)
		return 0;
	return errno == EOPNOTSUPP ? fchown(fd, uid, -1) : -1;
}

/* In a directory that nobody but root can list or change. */
static int create_script(const char *path, uid_t uid)
{
	AUTO_FREE char *directory = xstrdup(path);
	AUTO_CLOSE int fd = -1;

	umask(0);
	mkdir(dirname(directory), 0711);
	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
	return fd < 0 || let_user_read(fd, uid) < 0 ? -errno : take_fd(&fd);
}

/* Its standard descriptors may lead to the agent's log, and its directory be one of root's. */
static int leave_agents_files(void)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(null, fd) < 0)
			return -errno;
	return chdir("/") < 0 ? -errno : 0;
}

/* Returns only if it fails. */
static int launch_job(const json_t *cue, const char **ret_step)
{
	static struct launch launch;
	int r;

	launch.facts = facts_from(cue);
	launch.script_path = json_get_text(cue, "script_file") ?: "";
	*ret_step = "user";
	r = credentials_from_json(json_object_get(cue, "credentials"), &launch.credentials);
	if (r < 0)
		return r;
	*ret_step = "payload";
	launch.payload_fd = open(json_get_text(cue, "payload_file") ?: "", O_RDONLY | O_CLOEXEC);
	if (launch.payload_fd < 0)
		return -errno;
	*ret_step = "script";
	launch.script_fd = create_script(launch.script_path, launch.credentials.uid);
	if (launch.script_fd < 0)
		return launch.script_fd;
	*ret_step = "user";
	return leave_agents_files()		 ?:
		become_user(&launch.credentials) ?:
						   start_job(&launch, ret_step);
}

/* The agent then ends the job, and its SIGTERM must not replace the exit status. */
static void report_failure(const char *job, const char *step, int failure)
{
	AUTO_JSON json_t *request = request_about("launch_failed", job);

	json_put_text(request, "step", step);
	json_put_int(request, "errno", -failure);
	for (;;) {
		AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
		AUTO_JSON json_t *result = NULL;
		struct error error;

		signal(SIGTERM, SIG_IGN);
		if (!agent_is_away(client_call(&client, request, &result, &error)))
			return;
		signal(SIGTERM, SIG_DFL);
		poll(NULL, 0, RECONNECT_INTERVAL_MS);
	}
}

/* So that the job is no child of the agent's, and init collects it. */
static void detach(void)
{
	pid_t pid = fork();

	if (pid != 0)
		_exit(pid < 0);
	setsid();
}

int main(int argc, char **argv)
{
	bool detaches = argc == 3 && streq(argv[1], "--detach");
	const char *job = argv[argc - 1], *step = NULL;
	AUTO_JSON json_t *cue = NULL;
	char **own_environment = environ;
	struct error error;
	int r;

	if (argc != 2 + detaches || !job_reference_is_id(job))
		return helper_usage(argv, help);
	helper_begin();
	occupy_standard_descriptors();
	if (detaches)
		detach();
	while (agent_is_away(r = ask_for_cue(job, &cue, &error)))
		poll(NULL, 0, RECONNECT_INTERVAL_MS);
	if (r < 0) {
		log_error("%s", error.text);
		return EXIT_RUN_FAILED;
	}
	r = launch_job(cue, &step);
	environ = own_environment; /* which says where the agent is */
	report_failure(job, step, r);
	if (streq(step, "command"))
		return r == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
	return EXIT_RUN_FAILED;
}
