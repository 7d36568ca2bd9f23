//go:build cgo && linux

#include "_cgo_export.h"
#include "shim.h"

static void finish(operation_t *op, ucs_status_t status) {
	if (op->request != NULL) {
		starling_ucx.ucp_request_free(op->request);
		op->request = NULL;
	}
	op->finished = true;
	op->status = status;
	op->next = NULL;

	list_t *list = &op->worker->finished;
	if (list->first == NULL) {
		list->first = op;
	} else {
		list->last->next = op;
	}
	list->last = op;
}

static void on_done(void *request, ucs_status_t status, void *op) { finish(op, status); }

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *op) {
	if (status != UCS_ERR_CANCELED) {
		((operation_t *)op)->received = *info;
	}
	finish(op, status);
}

static ucs_status_ptr_t start_tagged(operation_t *op, ucp_request_param_t *param) {
	ucp_worker_h worker = op->worker->worker;
	void *buffer = (void *)op->buffer;
	size_t count = op->length;
	if (buffer == NULL) {
		param->op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
		param->datatype = op->worker->scattered;
		buffer = op;
		count = 1;
	}
	if (op->kind == KIND_SEND) {
		return starling_ucx.ucp_tag_send_nbx((ucp_ep_h)op->target, buffer, count, op->tag, param);
	}
	if (op->kind == KIND_SEND_SYNC) {
		return starling_ucx.ucp_tag_send_sync_nbx((ucp_ep_h)op->target, buffer, count, op->tag, param);
	}

	// Without the flag, UCX 1.13 does not tell the tag and length of a message that was waiting.
	param->op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
	param->cb = (ucp_tag_recv_nbx_callback_t){on_received};
	if (op->kind == KIND_RECV) {
		return starling_ucx.ucp_tag_recv_nbx(worker, buffer, count, op->tag, op->mask, param);
	}
	return starling_ucx.ucp_tag_msg_recv_nbx(worker, buffer, count, (ucp_tag_message_h)op->target, param);
}

static ucs_status_ptr_t start_atomic(operation_t *op, ucp_request_param_t *param) {
	param->op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
	param->datatype = op->length << UCP_DATATYPE_SHIFT | UCP_DATATYPE_CONTIG;
	if (op->kind == KIND_FETCH) {
		param->op_attr_mask |= UCP_OP_ATTR_FIELD_REPLY_BUFFER;
		param->reply_buffer = op->staging;
	}
	return starling_ucx.ucp_atomic_op_nbx((ucp_ep_h)op->target, op->atomic, op->staging + OPERAND_OFFSET, 1,
		op->remote_address, (ucp_rkey_h)op->remote_key, param);
}

static ucs_status_ptr_t call_ucx(operation_t *op, ucp_request_param_t *param) {
	ucp_ep_h endpoint = (ucp_ep_h)op->target;
	ucp_rkey_h key = (ucp_rkey_h)op->remote_key;
	switch (op->kind) {
	case KIND_PUT:
		return starling_ucx.ucp_put_nbx(endpoint, (void *)op->buffer, op->length, op->remote_address, key, param);
	case KIND_GET:
		return starling_ucx.ucp_get_nbx(endpoint, (void *)op->buffer, op->length, op->remote_address, key, param);
	case KIND_UPDATE:
	case KIND_FETCH:
		return start_atomic(op, param);
	case KIND_FLUSH:
		return starling_ucx.ucp_ep_flush_nbx(endpoint, param);
	case KIND_FLUSH_BEFORE_CLOSING:
		return starling_ucx.ucp_worker_flush_nbx(op->worker->worker, param);
	case KIND_DISCONNECT:
		return starling_ucx.ucp_ep_close_nbx(endpoint, param);
	default:
		return start_tagged(op, param);
	}
}

static void start(operation_t *op) {
	ucp_request_param_t *param = &op->worker->param;
	param->op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
	param->cb = (ucp_send_nbx_callback_t){on_done};
	param->user_data = op;
	param->memory_type = UCS_MEMORY_TYPE_HOST;
	op->finished = false;
	ucs_status_ptr_t result = call_ucx(op, param);

	// The result is a request or a status, and the callback may have run in either case.
	bool is_request = result != NULL && (uintptr_t)result < (uintptr_t)UCS_ERR_LAST;
	if (is_request && op->finished) {
		starling_ucx.ucp_request_free(result);
	} else if (is_request) {
		op->request = result;
	} else if (!op->finished) {
		finish(op, (ucs_status_t)(intptr_t)result);
	}
}

void starling_start(uintptr_t w) {
	list_t *list = &((worker_t *)w)->queued;
	while (list->first != NULL) {
		operation_t *op = list->first;
		list->first = op->next;
		start(op);
	}
}

void starling_cancel(uintptr_t handle) {
	operation_t *op = (operation_t *)handle;
	starling_start((uintptr_t)op->worker);
	if (op->request != NULL) {
		starling_ucx.ucp_request_cancel(op->worker->worker, op->request);
	}
}

// UCX asserts, as it destroys an endpoint that was closing, that nobody waits for that any more.
void starling_abandon(uintptr_t handle) {
	operation_t *op = (operation_t *)handle;
	if (op->request != NULL && op->kind == KIND_DISCONNECT) {
		starling_ucx.ucp_request_free(op->request);
		op->request = NULL;
	}
}

// For scattered data, the "buffer" that UCX is given and the state that it keeps are the operation.

static void *start_pack(void *context, const void *op, size_t count) { return (void *)op; }

static void *start_unpack(void *context, void *op, size_t count) { return op; }

static size_t packed_size(void *op) { return ((operation_t *)op)->length; }

static size_t pack(void *op, size_t offset, void *fragment, size_t room) {
	return starlingUCXPack(op, offset, fragment, room);
}

static ucs_status_t unpack(void *op, size_t offset, const void *fragment, size_t length) {
	starlingUCXUnpack(op, offset, (void *)fragment, length);
	return UCS_OK;
}

static void end_packing(void *op) {}

const ucp_generic_dt_ops_t starling_scattered_ops = {start_pack, start_unpack, packed_size, pack, unpack, end_packing};
