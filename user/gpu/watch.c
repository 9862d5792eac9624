// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/watch.h"

#include "base/clock.h"

struct listing {
	json_t *gpus;
	uint64_t next_index;
	struct gpu_facts_sent *sent;
};

static void add_gpu(struct gpu_reading *reading, void *context)
{
	struct listing *listing = context;

	reading->index = listing->next_index++;
	gpu_reply_add(listing->gpus, reading, listing->sent);
}

static void read_backend(const struct backend *backend, unsigned vendors, struct watched *watched,
			 struct listing *listing)
{
	uint64_t first_index = listing->next_index, now_ns = monotonic_ns();

	if (watched->is_open || !watched->tried_ns || now_ns - watched->tried_ns >= RETRY_NS) {
		watched->tried_ns = now_ns;
		watched->result = watched->is_open ? 0 : backend->open(vendors, &watched->error);
		if (watched->result == 0)
			watched->result = backend->read(add_gpu, listing, &watched->error);
		watched->is_open = watched->result == 0;
		if (watched->is_open)
			watched->count = listing->next_index - first_index;
		else
			backend->close();
	}
	/* The others keep their indexes while this one is away. */
	listing->next_index = first_index + watched->count;
}

json_t *watch_read(struct watch *watch, bool may_be_brief)
{
	struct listing listing = { json_array(), 0, &watch->sent };
	AUTO_FREE char *trouble = NULL;
	bool needs_new_process = false;

	if (!may_be_brief)
		gpu_facts_sent_trim(&watch->sent, 0);
	for (size_t i = 0; i < BACKEND_COUNT; i++) {
		unsigned vendors = watch->vendors & backend_at(i)->vendors;
		struct watched *watched = &watch->backends[i];

		if (vendors)
			read_backend(backend_at(i), vendors, watched, &listing);
		if (watched->result == 0 ||
		    (watched->result == -ENOENT && vendors & watch->optional_vendors))
			continue;
		needs_new_process |= watched->result == -ESTALE;
		REPLACE_PTR(trouble,
			    xasprintf("%s%s%s", trouble ?: "", trouble ? "; " : "",
				      watched->error.text));
	}
	gpu_facts_sent_trim(&watch->sent, json_array_size(listing.gpus));
	return json_pack("{s:o, s:o, s:b}", "trouble", json_text(trouble), "gpus", listing.gpus,
			 "exiting", needs_new_process && json_array_size(listing.gpus) == 0);
}

void watch_end(struct watch *watch)
{
	for (size_t i = 0; i < BACKEND_COUNT; i++)
		if (watch->backends[i].is_open)
			backend_at(i)->close();
	gpu_facts_sent_trim(&watch->sent, 0);
}
