// The part of UCX's binary interface that Starling uses, declared here so that building needs no
// UCX. TestDeclarationsMatchHeaders compares every constant, field and signature with the real one.
//
// UCX's structs grow at the end and a mask says which fields are set. So each is declared up to the
// last field in use, and followed by zeroed room for the rest.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef int8_t ucs_status_t;
typedef void *ucs_status_ptr_t;
typedef uint64_t ucp_tag_t;
typedef uint64_t ucp_datatype_t;
typedef unsigned ucp_atomic_op_t;
typedef unsigned ucs_config_print_flags_t;
typedef unsigned ucs_log_level_t;
typedef unsigned ucs_log_func_rc_t;

typedef struct ucp_config ucp_config_t;
typedef struct ucp_address ucp_address_t;
typedef struct ucp_context *ucp_context_h;
typedef struct ucp_worker *ucp_worker_h;
typedef struct ucp_ep *ucp_ep_h;
typedef struct ucp_mem *ucp_mem_h;
typedef struct ucp_rkey *ucp_rkey_h;
typedef struct ucp_recv_desc *ucp_tag_message_h;
typedef struct ucs_log_component_config ucs_log_component_config_t;

enum {
	UCS_OK = 0,
	UCS_ERR_UNREACHABLE = -6,
	UCS_ERR_MESSAGE_TRUNCATED = -9,
	UCS_ERR_BUSY = -15,
	UCS_ERR_CANCELED = -16,
	UCS_ERR_LAST = -100,

	UCS_LOG_LEVEL_FATAL = 0,
	UCS_LOG_LEVEL_ERROR = 1,
	UCS_LOG_LEVEL_WARN = 2,
	UCS_LOG_FUNC_RC_STOP = 0,
	UCS_LOG_FUNC_RC_CONTINUE = 1,

	UCS_CONFIG_PRINT_CONFIG = 1 << 0,

	UCP_PARAM_FIELD_FEATURES = 1 << 0,
	UCP_PARAM_FIELD_TAG_SENDER_MASK = 1 << 4,
	UCP_PARAM_FIELD_ESTIMATED_NUM_EPS = 1 << 6,
	UCP_FEATURE_TAG = 1 << 0,
	UCP_FEATURE_RMA = 1 << 1,
	UCP_FEATURE_AMO32 = 1 << 2,
	UCP_FEATURE_AMO64 = 1 << 3,
	UCP_FEATURE_WAKEUP = 1 << 4,

	UCP_WORKER_PARAM_FIELD_THREAD_MODE = 1 << 0,
	UCS_THREAD_MODE_SERIALIZED = 1,
	UCP_EP_PARAM_FIELD_REMOTE_ADDRESS = 1 << 0,

	UCP_MEM_MAP_PARAM_FIELD_ADDRESS = 1 << 0,
	UCP_MEM_MAP_PARAM_FIELD_LENGTH = 1 << 1,
	UCP_MEM_MAP_PARAM_FIELD_FLAGS = 1 << 2,
	UCP_MEM_MAP_NONBLOCK = 1 << 0,

	UCP_OP_ATTR_FIELD_CALLBACK = 1 << 1,
	UCP_OP_ATTR_FIELD_USER_DATA = 1 << 2,
	UCP_OP_ATTR_FIELD_DATATYPE = 1 << 3,
	UCP_OP_ATTR_FIELD_REPLY_BUFFER = 1 << 5,
	UCP_OP_ATTR_FIELD_MEMORY_TYPE = 1 << 6,
	UCP_OP_ATTR_FLAG_NO_IMM_CMPL = 1 << 16,
	UCS_MEMORY_TYPE_HOST = 0,
	UCP_DATATYPE_CONTIG = 0,
	UCP_DATATYPE_SHIFT = 3,

	UCP_ATOMIC_OP_ADD = 0,
	UCP_ATOMIC_OP_SWAP = 1,
	UCP_ATOMIC_OP_CSWAP = 2,
	UCP_ATOMIC_OP_AND = 3,
	UCP_ATOMIC_OP_OR = 4,
	UCP_ATOMIC_OP_XOR = 5,
};

typedef struct {
	ucp_tag_t sender_tag;
	size_t length;
} ucp_tag_recv_info_t;

typedef void (*ucp_send_nbx_callback_t)(void *, ucs_status_t, void *);
typedef void (*ucp_tag_recv_nbx_callback_t)(void *, ucs_status_t, const ucp_tag_recv_info_t *, void *);
typedef ucs_log_func_rc_t (*ucs_log_func_t)(const char *, unsigned, const char *, ucs_log_level_t,
	const ucs_log_component_config_t *, const char *, va_list);

typedef struct {
	uint64_t field_mask;
	uint64_t features;
	size_t request_size;
	void *request_init;
	void *request_cleanup;
	uint64_t tag_sender_mask;
	int mt_workers_shared;
	size_t estimated_num_eps;
	char room[128];
} ucp_params_t;

typedef struct {
	uint64_t field_mask;
	unsigned thread_mode;
	char room[384];
} ucp_worker_params_t;

typedef struct {
	uint64_t field_mask;
	const ucp_address_t *address;
	char room[256];
} ucp_ep_params_t;

typedef struct {
	uint64_t field_mask;
	void *address;
	size_t length;
	unsigned flags;
	char room[128];
} ucp_mem_map_params_t;

typedef struct {
	uint32_t op_attr_mask;
	uint32_t flags;
	void *request;
	void *cb;
	ucp_datatype_t datatype;
	void *user_data;
	void *reply_buffer;
	unsigned memory_type;
	char room[60];
} ucp_request_param_t;

typedef struct {
	void *(*start_pack)(void *, const void *, size_t);
	void *(*start_unpack)(void *, void *, size_t);
	size_t (*packed_size)(void *);
	size_t (*pack)(void *, size_t, void *, size_t);
	ucs_status_t (*unpack)(void *, size_t, const void *, size_t);
	void (*finish)(void *);
} ucp_generic_dt_ops_t;
