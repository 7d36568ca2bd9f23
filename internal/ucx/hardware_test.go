//go:build cgo && linux

package ucx

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/mca"
)

const contextText = `#
# UCP context
#
#     component 1  :  tcp
#            md 1  :  component 1  tcp 
#
#      resource 0  :  md 0  dev 0  flags -- self/memory
#      resource 1  :  md 1  dev 1  flags -- tcp/lo
#      resource 12 :  md 4  dev 2  flags -- rc_mlx5/mlx5_0:1
#
`

func TestParseResources(t *testing.T) {
	require.Equal(t, []resource{{"self", "memory"}, {"tcp", "lo"}, {"rc_mlx5", "mlx5_0:1"}}, parseResources(contextText))
}

func FuzzParseResources(f *testing.F) {
	f.Add(contextText)
	f.Add("# resource\n# resource /")
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range parseResources(text) {
			require.Contains(t, text, r.String())
		}
	})
}

// pretendHost has the loopback interface, and RDMA adapters given as name=driver.
func pretendHost(t *testing.T, adapters, settings string) hardware {
	classes := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(classes, "net/lo"), 0o700))
	for adapter := range strings.FieldsSeq(adapters) {
		name, driver, _ := strings.Cut(adapter, "=")
		folder := filepath.Join(classes, "infiniband", name)
		require.NoError(t, os.MkdirAll(filepath.Join(folder, "ports/1"), 0o700))
		require.NoError(t, os.Mkdir(filepath.Join(folder, "device"), 0o700))
		require.NoError(t, os.Symlink("../../../bus/pci/drivers/"+driver, filepath.Join(folder, "device/driver")))
	}
	return hardware{classes, fixture.Params(t, settings)}
}

func TestWhereUCXIsTheDefault(t *testing.T) {
	for _, tc := range []struct {
		name, adapters, settings string
		reported                 resource
		loads, chosen            bool
	}{
		{"ordinary host", "", "", resource{"tcp", "lo"}, false, false},
		{"any device but no adapter", "", "pml_ucx_devices=any", resource{"tcp", "lo"}, false, false},
		{"anything", "", "pml_ucx_tls=any pml_ucx_devices=any", resource{"tcp", "lo"}, true, true},
		{"all but tcp", "", "pml_ucx_tls=^tcp,self pml_ucx_devices=any", resource{"tcp", "lo"}, true, false},
		{"InfiniBand", "mlx5_0=mlx5_core", "", resource{"rc_mlx5", "mlx5_0:1"}, true, true},
		{"known by its driver", "rocep1s0=mlx5_core", "", resource{"rc_verbs", "rocep1s0:1"}, true, true},
		{"port is down", "mlx5_0=mlx5_core", "", resource{"tcp", "lo"}, true, false},
		{"transport not wanted", "mlx5_0=mlx5_core", "pml_ucx_tls=dc_mlx5", resource{"rc_mlx5", "mlx5_0:1"}, true, false},
		{"another make", "bnxt_re0=bnxt_en", "", resource{"rc_verbs", "bnxt_re0:1"}, false, false},
		{"another make, wanted", "bnxt_re0=bnxt_en", "pml_ucx_devices=mlx*,bnxt*", resource{"rc_verbs", "bnxt_re0:1"}, true, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			host := pretendHost(t, tc.adapters, tc.settings)
			assert.Equal(t, tc.loads, host.checkPromising() == nil)
			assert.Equal(t, tc.chosen, host.checkWorthwhile([]resource{tc.reported}) == nil)
		})
	}
}

func TestBadPatternIsRefused(t *testing.T) {
	_, err := mca.Load(mca.Sources{Program: []mca.Setting{{Name: "pml_ucx_devices", Value: "mlx[5"}}})
	require.ErrorContains(t, err, `"mlx[5": syntax error in pattern`)
}

func TestNamedDevicesMustExist(t *testing.T) {
	host := pretendHost(t, "mlx5_0=mlx5_core", "")
	for _, list := range []string{"", "all", "^eth9", "lo", "mlx5_0:1,lo", "gni0", "mlx5_0", "mlx5_[0-1]:1", "mlx5_[0-1]"} {
		assert.NoError(t, host.checkNamedDevices(list, []resource{{"ugni", "gni0"}}), list)
	}
	for list, missing := range map[string]string{"eth9": "eth9", "lo,mlx5_1:1": "mlx5_1:1", "mlx5_0:2": "mlx5_0:2", "mlx5_[1-2]:1": "mlx5_[1-2]:1"} {
		assert.ErrorContains(t, host.checkNamedDevices(list, nil), "names "+missing+", and this host has no such device")
	}
}

func TestDevicesAreSpeltOutForAnyUCX(t *testing.T) {
	host := pretendHost(t, "mlx5_0=mlx5_core mlx5_1=mlx5_core mlx5_10=mlx5_core", "")
	for list, want := range map[string]string{
		"": "", "all": "all", "gni0,lo": "gni0,lo", "mlx5_[1-0]": "mlx5_[1-0]", "mlx5_[0-]": "mlx5_[0-]",
		"mlx5_1":                "mlx5_1:1",
		"mlx5_[0-1]:1":          "mlx5_0:1,mlx5_1:1",
		"mlx5_0:[1-2],mlx5_0":   "mlx5_0:1",
		"^lo,mlx5_[1-99999999]": "^lo,mlx5_1:1,mlx5_10:1",
	} {
		assert.Equal(t, want, host.spellOut(list), list)
	}
}
