// What the Go code calls. A function here does all that UCX needs for one step, so that a message
// costs few cgo calls.
//
// Handles and pinned buffers cross as integers. That spares the hot calls cgo's pointer check, which
// would also refuse a buffer that lies in a Go struct beside a pointer.
#pragma once

#include <stdbool.h>
#include <stdlib.h>

#include "abi.h"
#include "functions.h"

// library.c

#define DECLARE(result, name, parameters) result(*name) parameters;
extern struct starling_functions {
	UCX_FUNCTIONS(DECLARE)
} starling_ucx;
#undef DECLARE

// A transcript holds UCX's warnings and errors, a line each.
typedef struct {
	size_t length;
	char text[4096];
} transcript_t;

// While this is set, what UCX logs on this thread goes there and is not printed.
extern __thread transcript_t *starling_transcript;

bool starling_is_static(void);
void *starling_dlopen(const char *path, char *error, size_t size);
const char *starling_bind(void *library); // It returns the name of a missing function.
const char *starling_origin(void *library, const char *symbol);
void starling_version(unsigned version[3]);
const char *starling_status_text(ucs_status_t status);

// worker.c

typedef struct operation operation_t;

typedef struct {
	operation_t *first, *last; // While first is NULL, last means nothing.
} list_t;

typedef struct {
	ucp_config_t *config;
	ucp_context_h context;
	ucp_worker_h worker;
	ucp_datatype_t scattered; // Go packs and unpacks data of this type on demand.
	ucp_address_t *address;
	size_t address_length;
	int wake_fd;
	uintptr_t owner; // It is a cgo.Handle of the Go Worker.
	bool closing;

	list_t queued;   // UCX has yet to get these. Go appends, and C removes.
	list_t finished; // C appends, and Go removes.
	ucp_request_param_t param; // It is reused, as zeroing one for each call is slow.
	ucp_tag_recv_info_t probed;
	transcript_t transcript;
} worker_t;

ucs_status_t starling_read_config(worker_t *w);
char *starling_describe_config(worker_t *w); // The caller frees it.
ucs_status_t starling_set(worker_t *w, const char *name, const char *value);
ucs_status_t starling_open_context(worker_t *w, unsigned major, unsigned minor, size_t ranks, uint64_t sender_mask);
char *starling_describe_context(worker_t *w); // The caller frees it.
ucs_status_t starling_open_worker(worker_t *w);
ucs_status_t starling_connect(worker_t *w, const void *address, uintptr_t *endpoint);
unsigned starling_progress(uintptr_t w, unsigned tries);
ucs_status_t starling_arm(uintptr_t w);
uintptr_t starling_probe(uintptr_t w, ucp_tag_t tag, ucp_tag_t mask, bool claim);
void starling_close(worker_t *w);

// operation.c

typedef enum {
	KIND_SEND,
	KIND_SEND_SYNC,
	KIND_RECV,
	KIND_RECV_CLAIMED,
	KIND_PUT,
	KIND_GET,
	KIND_UPDATE,
	KIND_FETCH,
	KIND_FLUSH,
	KIND_FLUSH_BEFORE_CLOSING,
	KIND_DISCONNECT,
} kind_t;

enum {
	STAGING_SIZE = 256,
	OPERAND_OFFSET = 8, // In the staging area an atomic's operand follows the reply.
};

struct operation {
	worker_t *worker;
	uint32_t index; // It is that of the Go half.

	// Go sets those of these that the kind needs.
	kind_t kind;
	uintptr_t target; // It is an endpoint, or a claimed message.
	uintptr_t buffer; // It is 0 for scattered data.
	size_t length;
	ucp_tag_t tag, mask;
	uint64_t remote_address;
	uintptr_t remote_key;
	ucp_atomic_op_t atomic;

	void *request; // It is UCX's, while the operation is in flight.
	bool finished;
	ucs_status_t status;
	ucp_tag_recv_info_t received;
	operation_t *next;

	_Alignas(8) unsigned char staging[STAGING_SIZE];
};

extern const ucp_generic_dt_ops_t starling_scattered_ops;

// Starts the queued operations, in order. Progress, probe and cancel do that first too.
void starling_start(uintptr_t w);
void starling_cancel(uintptr_t op);
void starling_abandon(uintptr_t op);

// memory.c

typedef struct {
	ucp_mem_h handle;
	void *key;
	size_t key_length;
} region_t;

ucs_status_t starling_register(worker_t *w, uintptr_t address, size_t length, region_t *region);
ucs_status_t starling_unregister(worker_t *w, region_t *region);
ucs_status_t starling_unpack_key(worker_t *w, uintptr_t endpoint, const void *packed, uintptr_t *key);
void starling_destroy_key(uintptr_t key);
