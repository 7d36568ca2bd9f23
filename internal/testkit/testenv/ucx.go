package testenv

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// NeedUCX returns the folder of the system's UCX libraries, and calls Missing if there are none, or if
// the test cannot load them.
func NeedUCX(t testing.TB) string {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		Missing(t, "UCX needs cgo, and so a C compiler")
	}
	for _, folder := range []string{"/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib"} {
		if found, _ := filepath.Glob(folder + "/libucp.so.0"); len(found) > 0 {
			return filepath.Dir(found[0])
		}
	}
	Missing(t, "UCX is not installed (Debian: libucx-dev)")
	return ""
}

// UseUCX is NeedUCX, and gives this process and its children a value of UCX_TLS and no network but loopback.
func UseUCX(t testing.TB, transports string) string {
	t.Helper()
	t.Setenv("UCX_NET_DEVICES", "lo")
	t.Setenv("UCX_TLS", transports)
	return NeedUCX(t)
}

// OtherUCX returns the prefix of a second UCX, whose version is not the system's.
func OtherUCX(t testing.TB) string {
	t.Helper()
	prefix := os.Getenv("STARLING_TEST_UCX_PREFIX")
	if prefix == "" {
		Missing(t, "STARLING_TEST_UCX_PREFIX does not name a second UCX (conda-forge: ucx)")
	}
	return prefix
}
