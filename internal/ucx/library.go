//go:build cgo && linux

package ucx

// #cgo LDFLAGS: -ldl
// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"unsafe"
)

const soname = "libucp.so.0"

// abi.h declares the interface of this version, which is the oldest that is accepted.
const apiMajor, apiMinor = 1, 13

// A library is a loaded UCX.
type library struct {
	path    string
	version string
	minor   int
}

// loaded mirrors the dynamic linker's state: a process has at most one UCX, and never unloads it.
var loaded struct {
	sync.Mutex
	prefix string
	result func() (library, error) // It is nil until libucp is in the process.
}

// load loads the UCX under prefix, or the system's if that is empty.
func load(prefix string) (library, error) {
	folder, err := findLibraries(prefix)
	if err != nil {
		return library{}, err
	}
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.result == nil {
		handle, err := openLibraries(folder)
		if err != nil {
			return library{}, err
		}
		loaded.prefix = prefix
		loaded.result = sync.OnceValues(func() (library, error) { return bind(handle, folder) })
	}
	if prefix != loaded.prefix {
		return library{}, fmt.Errorf("pml_ucx_prefix is %q, but this process has already loaded UCX with %q", prefix, loaded.prefix)
	}
	return loaded.result()
}

// findLibraries returns the folder under prefix that holds libucp.
func findLibraries(prefix string) (string, error) {
	if prefix == "" {
		return "", nil
	}
	multiarch := map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[runtime.GOARCH]
	for _, sub := range []string{"lib", "lib64", filepath.Join("lib", multiarch), "."} {
		if _, err := os.Stat(filepath.Join(prefix, sub, soname)); err == nil {
			return filepath.Abs(filepath.Join(prefix, sub))
		}
	}
	return "", fmt.Errorf("pml_ucx_prefix is %s, but there is no %s in that folder, its lib or its lib64", prefix, soname)
}

func openLibraries(folder string) (unsafe.Pointer, error) {
	if C.starling_is_static() {
		return nil, errors.New("this program is linked statically, so it cannot load UCX; build it without -static")
	}
	if err := prepareEnvironment(); err != nil {
		return nil, err
	}
	if folder != "" {
		// A libucp without an RPATH would take the system's copies of these. They need each other,
		// so one may fail to open alone; bind checks the outcome.
		for _, name := range []string{"libucm.so.0", "libucs.so.0", "libuct.so.0"} {
			_, _ = dlopen(filepath.Join(folder, name))
		}
	}
	handle, err := dlopen(filepath.Join(folder, soname))
	if err != nil {
		return nil, fmt.Errorf("cannot load UCX: %w; install it, or set pml_ucx_prefix to where it is", err)
	}
	return handle, nil
}

// prepareEnvironment sets what UCX's constructors read, so that it can live beside the Go runtime.
func prepareEnvironment() error {
	unlessSet := func(name, value string) error { return os.Setenv(name, cmp.Or(os.Getenv(name), value)) }
	return errors.Join(
		unlessSet("UCX_HANDLE_ERRORS", "none"), // Go needs SIGSEGV for a nil dereference to panic.
		unlessSet("UCX_DEBUG_SIGNO", "0"),      // SIGHUP is the program's.
		unlessSet("UCX_LOG_FILE", "stderr"),    // Go's exit does not flush C's stdout.

		// Go gives pages back with raw system calls, which UCX's hooks do not see, so a cached
		// registration could go stale and corrupt a message.
		os.Setenv("UCX_MEM_EVENTS", "no"),
		os.Setenv("UCX_RCACHE_ENABLE", "n"),
	)
}

func dlopen(path string) (unsafe.Pointer, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var why [1024]C.char
	handle := C.starling_dlopen(name, &why[0], C.size_t(len(why)))
	if handle == nil {
		return nil, errors.New(C.GoString(&why[0]))
	}
	return handle, nil
}

// bind looks up UCX's functions, and checks that they are fit for use.
func bind(handle unsafe.Pointer, folder string) (library, error) {
	path := cmp.Or(origin(handle, "ucp_get_version"), filepath.Join(folder, soname))
	if missing := C.starling_bind(handle); missing != nil {
		return library{}, fmt.Errorf("%s has no %s; Starling needs UCX %d.%d or later", path, C.GoString(missing), apiMajor, apiMinor)
	}
	var v [3]C.uint
	C.starling_version(&v[0])
	version := fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2])
	if v[0] != apiMajor || v[1] < apiMinor {
		return library{}, fmt.Errorf("%s is UCX %s; Starling needs %d.%d or a later %[3]d.x", path, version, apiMajor, apiMinor)
	}
	if folder != "" {
		for _, symbol := range []string{"ucp_get_version", "uct_query_components", "ucs_status_string", "ucm_set_event_handler"} {
			if file := origin(handle, symbol); file != "" && !sameFile(filepath.Dir(file), folder) {
				return library{}, fmt.Errorf("the UCX in %s would be mixed with %s; pml_ucx_prefix must name a whole installation", folder, file)
			}
		}
	}
	return library{path, version, int(v[1])}, nil
}

// origin returns the file that a symbol comes from, or "".
func origin(handle unsafe.Pointer, symbol string) string {
	name := C.CString(symbol)
	defer C.free(unsafe.Pointer(name))
	return C.GoString(C.starling_origin(handle, name))
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
