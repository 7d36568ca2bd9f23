// The functions that are looked up in UCX, as F(result, name, parameters).
#pragma once

#define UCX_FUNCTIONS(F) \
	F(const char *, ucs_status_string, (ucs_status_t)) \
	F(void, ucs_log_push_handler, (ucs_log_func_t)) \
	F(void, ucp_get_version, (unsigned *, unsigned *, unsigned *)) \
	F(ucs_status_t, ucp_config_read, (const char *, const char *, ucp_config_t **)) \
	F(void, ucp_config_print, (const ucp_config_t *, FILE *, const char *, ucs_config_print_flags_t)) \
	F(ucs_status_t, ucp_config_modify, (ucp_config_t *, const char *, const char *)) \
	F(void, ucp_config_release, (ucp_config_t *)) \
	F(ucs_status_t, ucp_init_version, (unsigned, unsigned, const ucp_params_t *, const ucp_config_t *, ucp_context_h *)) \
	F(void, ucp_context_print_info, (ucp_context_h, FILE *)) \
	F(void, ucp_cleanup, (ucp_context_h)) \
	F(ucs_status_t, ucp_dt_create_generic, (const ucp_generic_dt_ops_t *, void *, ucp_datatype_t *)) \
	F(void, ucp_dt_destroy, (ucp_datatype_t)) \
	F(ucs_status_t, ucp_worker_create, (ucp_context_h, const ucp_worker_params_t *, ucp_worker_h *)) \
	F(ucs_status_t, ucp_worker_get_address, (ucp_worker_h, ucp_address_t **, size_t *)) \
	F(void, ucp_worker_release_address, (ucp_worker_h, ucp_address_t *)) \
	F(unsigned, ucp_worker_progress, (ucp_worker_h)) \
	F(ucs_status_t, ucp_worker_get_efd, (ucp_worker_h, int *)) \
	F(ucs_status_t, ucp_worker_arm, (ucp_worker_h)) \
	F(ucs_status_ptr_t, ucp_worker_flush_nbx, (ucp_worker_h, const ucp_request_param_t *)) \
	F(void, ucp_worker_destroy, (ucp_worker_h)) \
	F(ucs_status_t, ucp_ep_create, (ucp_worker_h, const ucp_ep_params_t *, ucp_ep_h *)) \
	F(ucs_status_ptr_t, ucp_ep_flush_nbx, (ucp_ep_h, const ucp_request_param_t *)) \
	F(ucs_status_ptr_t, ucp_ep_close_nbx, (ucp_ep_h, const ucp_request_param_t *)) \
	F(ucs_status_ptr_t, ucp_tag_send_nbx, (ucp_ep_h, const void *, size_t, ucp_tag_t, const ucp_request_param_t *)) \
	F(ucs_status_ptr_t, ucp_tag_send_sync_nbx, (ucp_ep_h, const void *, size_t, ucp_tag_t, const ucp_request_param_t *)) \
	F(ucs_status_ptr_t, ucp_tag_recv_nbx, (ucp_worker_h, void *, size_t, ucp_tag_t, ucp_tag_t, const ucp_request_param_t *)) \
	F(ucp_tag_message_h, ucp_tag_probe_nb, (ucp_worker_h, ucp_tag_t, ucp_tag_t, int, ucp_tag_recv_info_t *)) \
	F(ucs_status_ptr_t, ucp_tag_msg_recv_nbx, (ucp_worker_h, void *, size_t, ucp_tag_message_h, const ucp_request_param_t *)) \
	F(void, ucp_request_cancel, (ucp_worker_h, void *)) \
	F(void, ucp_request_free, (void *)) \
	F(ucs_status_t, ucp_mem_map, (ucp_context_h, const ucp_mem_map_params_t *, ucp_mem_h *)) \
	F(ucs_status_t, ucp_mem_unmap, (ucp_context_h, ucp_mem_h)) \
	F(ucs_status_t, ucp_rkey_pack, (ucp_context_h, ucp_mem_h, void **, size_t *)) \
	F(void, ucp_rkey_buffer_release, (void *)) \
	F(ucs_status_t, ucp_ep_rkey_unpack, (ucp_ep_h, const void *, ucp_rkey_h *)) \
	F(void, ucp_rkey_destroy, (ucp_rkey_h)) \
	F(ucs_status_ptr_t, ucp_put_nbx, (ucp_ep_h, const void *, size_t, uint64_t, ucp_rkey_h, const ucp_request_param_t *)) \
	F(ucs_status_ptr_t, ucp_get_nbx, (ucp_ep_h, void *, size_t, uint64_t, ucp_rkey_h, const ucp_request_param_t *)) \
	F(ucs_status_ptr_t, ucp_atomic_op_nbx, (ucp_ep_h, ucp_atomic_op_t, const void *, size_t, uint64_t, ucp_rkey_h, const ucp_request_param_t *))
