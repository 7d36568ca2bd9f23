package ucx

import (
	"fmt"
	"path"

	"github.com/starling-mpi/starling/mca"
)

var (
	prefixParam = mca.String("pml_ucx_prefix", "",
		"the folder in which UCX is installed; empty uses the system's libucp.so.0").Level(2)
	transportsParam = mca.List("pml_ucx_tls", []string{"rc_verbs", "ud_verbs", "rc_mlx5", "dc_mlx5", "ud_mlx5"},
		"the UCX transports for which ucx is chosen unasked, or after ^ those for which it is not; any stands for all").
		Alias("osc_ucx_tls", "opal_common_ucx_tls").Check(checkPatterns).Level(3)
	devicesParam = mca.List("pml_ucx_devices", []string{"mlx*"},
		"patterns for the devices, or their drivers, for which ucx is chosen unasked; any stands for all").
		Alias("osc_ucx_devices", "opal_common_ucx_devices").Check(checkPatterns).Level(3)
	verboseParam = mca.Int("pml_ucx_verbose", 0,
		"how much to log: from 1 the UCX library and its transports, from 2 each connection and what UCX says as it closes").
		Alias("osc_ucx_verbose", "opal_common_ucx_verbose").Level(3)
)

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	return nil
}

// refusal lets selection move on to another component, unless the user requires UCX.
func refusal(cause error, required bool) error {
	if required {
		return cause
	}
	return fmt.Errorf("%w: %w", mca.ErrUnavailable, cause)
}
