// Package ucxtest finds the installations of UCX that tests run against.
package ucxtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

// Use makes this process and its children use the system's UCX, with the given value of UCX_TLS and
// no network but loopback. It returns the folder of the libraries.
func Use(t testing.TB, transports string) string {
	t.Helper()
	t.Setenv("UCX_NET_DEVICES", "lo")
	t.Setenv("UCX_TLS", transports)
	for _, folder := range []string{"/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib"} {
		if found, _ := filepath.Glob(folder + "/libucp.so.0"); len(found) > 0 {
			return filepath.Dir(found[0])
		}
	}
	testenv.Missing(t, "UCX is not installed (Debian: libucx-dev)")
	return ""
}

// OtherPrefix returns the prefix of a second UCX, whose version is not the system's.
func OtherPrefix(t testing.TB) string {
	t.Helper()
	prefix := os.Getenv("STARLING_TEST_UCX_PREFIX")
	if prefix == "" {
		testenv.Missing(t, "STARLING_TEST_UCX_PREFIX does not name a second UCX (conda-forge: ucx)")
	}
	return prefix
}
