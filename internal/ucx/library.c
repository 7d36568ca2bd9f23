//go:build cgo && linux

#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "shim.h"

struct starling_functions starling_ucx;
__thread transcript_t *starling_transcript;

// A static glibc has a dlopen too, but it would bring in a second C library.
bool starling_is_static(void) { return dlsym(RTLD_DEFAULT, "dlopen") == NULL; }

// The error is copied here because it belongs to the thread, which a goroutine may leave.
void *starling_dlopen(const char *path, char *error, size_t size) {
	void *library = dlopen(path, RTLD_LAZY);
	if (library == NULL) {
		snprintf(error, size, "%s", dlerror());
	}
	return library;
}

static ucs_log_func_rc_t record(const char *file, unsigned line, const char *function, ucs_log_level_t level,
	const ucs_log_component_config_t *component, const char *format, va_list arguments) {
	// UCX would abort this process for a copy from one that has died. Unlogged, only the copy fails.
	if (level == UCS_LOG_LEVEL_FATAL && strstr(file, "cma_ep.c") != NULL) {
		return UCS_LOG_FUNC_RC_STOP;
	}
	transcript_t *t = starling_transcript;
	if (t == NULL || (level != UCS_LOG_LEVEL_ERROR && level != UCS_LOG_LEVEL_WARN)) {
		return UCS_LOG_FUNC_RC_CONTINUE;
	}
	size_t room = sizeof t->text - t->length;
	if (room > 0 && vsnprintf(t->text + t->length, room, format, arguments) > 0) {
		t->length += strlen(t->text + t->length);
		t->text[t->length++] = '\n';
	}
	return UCS_LOG_FUNC_RC_STOP;
}

const char *starling_bind(void *library) {
#define BIND(result, name, parameters) \
	if ((starling_ucx.name = (result(*) parameters)dlsym(library, #name)) == NULL) { \
		return #name; \
	}
	UCX_FUNCTIONS(BIND)
	starling_ucx.ucs_log_push_handler(record);
	return NULL;
}

const char *starling_origin(void *library, const char *symbol) {
	Dl_info info;
	void *address = dlsym(library, symbol);
	return address != NULL && dladdr(address, &info) ? info.dli_fname : NULL;
}

void starling_version(unsigned version[3]) { starling_ucx.ucp_get_version(&version[0], &version[1], &version[2]); }

const char *starling_status_text(ucs_status_t status) { return starling_ucx.ucs_status_string(status); }
