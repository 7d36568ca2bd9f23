//go:build cgo && linux

#include "shim.h"

ucs_status_t starling_read_config(worker_t *w) {
	starling_transcript = &w->transcript;
	ucs_status_t status = starling_ucx.ucp_config_read(NULL, NULL, &w->config);
	starling_transcript = NULL;
	return status;
}

char *starling_describe_config(worker_t *w) {
	char *text = NULL;
	size_t length;
	FILE *stream = open_memstream(&text, &length);
	if (stream != NULL) {
		starling_ucx.ucp_config_print(w->config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
		fclose(stream);
	}
	return text;
}

ucs_status_t starling_set(worker_t *w, const char *name, const char *value) {
	starling_transcript = &w->transcript;
	ucs_status_t status = starling_ucx.ucp_config_modify(w->config, name, value);
	starling_transcript = NULL;
	return status;
}

ucs_status_t starling_open_context(worker_t *w, unsigned major, unsigned minor, size_t ranks, uint64_t sender_mask) {
	ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_TAG_SENDER_MASK | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
		.features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 | UCP_FEATURE_WAKEUP,
		.tag_sender_mask = sender_mask,
		.estimated_num_eps = ranks,
	};
	starling_transcript = &w->transcript;
	ucs_status_t status = starling_ucx.ucp_init_version(major, minor, &params, w->config, &w->context);
	starling_transcript = NULL;
	return status;
}

char *starling_describe_context(worker_t *w) {
	char *text = NULL;
	size_t length;
	FILE *stream = open_memstream(&text, &length);
	if (stream != NULL) {
		starling_ucx.ucp_context_print_info(w->context, stream);
		fclose(stream);
	}
	return text;
}

ucs_status_t starling_open_worker(worker_t *w) {
	// The engine's lock serialises the calls, but goroutines change threads.
	ucp_worker_params_t params = {
		.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
		.thread_mode = UCS_THREAD_MODE_SERIALIZED,
	};
	starling_transcript = &w->transcript;
	ucs_status_t status = starling_ucx.ucp_worker_create(w->context, &params, &w->worker);
	if (status == UCS_OK) {
		status = starling_ucx.ucp_worker_get_efd(w->worker, &w->wake_fd);
	}
	if (status == UCS_OK) {
		status = starling_ucx.ucp_worker_get_address(w->worker, &w->address, &w->address_length);
	}
	if (status == UCS_OK) {
		status = starling_ucx.ucp_dt_create_generic(&starling_scattered_ops, NULL, &w->scattered);
	}
	starling_transcript = NULL;
	return status;
}

// The endpoint does not ask UCX to report a peer's death, as that mode gives up shared memory. The
// launcher reports it instead.
ucs_status_t starling_connect(worker_t *w, const void *address, uintptr_t *endpoint) {
	ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
	ucp_ep_h created = NULL;
	starling_transcript = &w->transcript;
	ucs_status_t status = starling_ucx.ucp_ep_create(w->worker, &params, &created);
	starling_transcript = NULL;
	*endpoint = (uintptr_t)created;
	return status;
}

unsigned starling_progress(uintptr_t handle, unsigned tries) {
	worker_t *w = (worker_t *)handle;
	starling_start(handle);
	if (w->closing) {
		starling_transcript = &w->transcript; // Peers now hang up in any order, which UCX calls an error.
	}
	unsigned events;
	do {
		events = starling_ucx.ucp_worker_progress(w->worker);
	} while (events == 0 && w->finished.first == NULL && --tries > 0);
	starling_transcript = NULL;
	return events;
}

ucs_status_t starling_arm(uintptr_t w) { return starling_ucx.ucp_worker_arm(((worker_t *)w)->worker); }

uintptr_t starling_probe(uintptr_t handle, ucp_tag_t tag, ucp_tag_t mask, bool claim) {
	worker_t *w = (worker_t *)handle;
	starling_start(handle);
	return (uintptr_t)starling_ucx.ucp_tag_probe_nb(w->worker, tag, mask, claim, &w->probed);
}

// UCX frees the messages and requests that are left, and warns of each in the transcript.
void starling_close(worker_t *w) {
	starling_transcript = &w->transcript;
	if (w->address != NULL) {
		starling_ucx.ucp_worker_release_address(w->worker, w->address);
	}
	if (w->worker != NULL) {
		starling_ucx.ucp_worker_destroy(w->worker);
	}
	if (w->scattered != 0) {
		starling_ucx.ucp_dt_destroy(w->scattered);
	}
	if (w->context != NULL) {
		starling_ucx.ucp_cleanup(w->context);
	}
	if (w->config != NULL) {
		starling_ucx.ucp_config_release(w->config);
	}
	starling_transcript = NULL;
}
