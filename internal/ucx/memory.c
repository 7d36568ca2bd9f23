//go:build cgo && linux

#include "shim.h"

// UCX is never asked to allocate: given an address, it would replace whatever is mapped there.
ucs_status_t starling_register(worker_t *w, uintptr_t address, size_t length, region_t *region) {
	ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
		.address = (void *)address,
		.length = length,
		.flags = UCP_MEM_MAP_NONBLOCK,
	};
	starling_transcript = &w->transcript;
	ucs_status_t status = starling_ucx.ucp_mem_map(w->context, &params, &region->handle);
	if (status == UCS_OK) {
		status = starling_ucx.ucp_rkey_pack(w->context, region->handle, &region->key, &region->key_length);
		if (status != UCS_OK) {
			starling_ucx.ucp_mem_unmap(w->context, region->handle);
		}
	}
	starling_transcript = NULL;
	return status;
}

ucs_status_t starling_unregister(worker_t *w, region_t *region) {
	starling_transcript = &w->transcript;
	starling_ucx.ucp_rkey_buffer_release(region->key);
	ucs_status_t status = starling_ucx.ucp_mem_unmap(w->context, region->handle);
	starling_transcript = NULL;
	return status;
}

ucs_status_t starling_unpack_key(worker_t *w, uintptr_t endpoint, const void *packed, uintptr_t *key) {
	ucp_rkey_h unpacked = NULL;
	starling_transcript = &w->transcript;
	ucs_status_t status = starling_ucx.ucp_ep_rkey_unpack((ucp_ep_h)endpoint, packed, &unpacked);
	starling_transcript = NULL;
	*key = (uintptr_t)unpacked;
	return status;
}

void starling_destroy_key(uintptr_t key) { starling_ucx.ucp_rkey_destroy((ucp_rkey_h)key); }
