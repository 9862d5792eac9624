// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings and measurements go to the command as they are made, so a probe cut short has them. */
#include <sys/socket.h>

#include "cli/probe/parts.h"

void probe_find(struct probe *probe, const char *check, struct probe_verdict verdict)
{
	static const enum verdict verdicts[] = { [PROBE_OK] = VERDICT_OK,
						 [PROBE_WARNING] = VERDICT_WARNING,
						 [PROBE_FAILED] = VERDICT_FAILED };

	probe->doctor->check = check;
	doctor_find(probe->doctor, verdicts[verdict.result], verdict.remedy, "%s",
		    verdict.message.text);
	probe->doctor->check = "probe";
}

void probe_send(struct probe *probe)
{
	AUTO_JSON json_t *message = json_pack("{s:O, s:O}", "findings", probe->doctor->findings,
					      "measurements", probe->measurements);
	AUTO_FREE char *line = json_line(message);

	/* A worker that was killed may have left half a line. */
	send(probe->channel, "\n", 1, MSG_NOSIGNAL);
	send(probe->channel, line, strlen(line), MSG_NOSIGNAL);
	json_array_clear(probe->doctor->findings);
	json_object_clear(probe->measurements);
}

bool probe_receive(struct probe *probe, struct client *channel)
{
	AUTO_JSON json_t *message = NULL;
	struct error error;
	int r;

	do
		r = client_receive(channel, &message, &error);
	while (r == -EBADMSG);
	if (r < 0)
		return false;
	json_array_extend(probe->doctor->findings, json_object_get(message, "findings"));
	json_object_update(probe->measurements, json_object_get(message, "measurements"));
	return true;
}
