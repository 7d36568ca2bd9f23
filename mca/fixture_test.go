package mca

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/stretchr/testify/require"
)

// These stand for the real frameworks, which import this package.
var (
	btl  = NewFramework[string]("btl", "transports")
	pml  = NewFramework[string]("pml", "messaging").Agreed()
	coll = NewFramework[string]("coll", "collectives")
	osc  = NewFramework[string]("osc", "windows").Alias("spml")
	mtl  = NewFramework[string]("mtl", "a framework with no component")

	eagerLimit = Size("btl_vader_eager_limit", 4096, "largest eager message")
	portMin    = Int("btl_tcp_port_min_v4", 1024, "first port").Range(0, 65535)
	interfaces = List("btl_tcp_if_include", nil, "interfaces")
	offset     = Int("test_offset", 0, "any number")
	yield      = Bool("mpi_yield_when_idle", false, "yield").Alias("opal_yield")
	delay      = Duration("mpi_abort_delay", time.Second, "delay")
	ratio      = Float("test_ratio", 0.5, "ratio")
	agent      = String("test_agent", "ssh", "remote shell").Check(func(s string) error {
		if s == "telnet" {
			return errTelnet
		}
		return nil
	})
	algorithm = Enum("coll_tuned_reduce_algorithm", "ignore", "algorithm",
		Choice{0, "ignore"}, Choice{2, "chain"}, Choice{6, "in-order_binary"}).Agreed()

	errTelnet = errors.New("is not secure")
)

func init() {
	btl.Register(Component[string]{Name: "tcp", Priority: 10})
	btl.Register(Component[string]{Name: "self", Priority: 100, Always: true})
	btl.Register(Component[string]{Name: "vader", Aliases: []string{"sm"}, Priority: 50})
	pml.Register(Component[string]{Name: "ob1", Priority: 20, Open: "ob1's factory"})
	pml.Register(Component[string]{Name: "ucx", Priority: 51})
	pml.Register(Component[string]{Name: "cm", Priority: 90, OnlyByName: true})
	coll.Register(Component[string]{Name: "tuned", Priority: 30})
	coll.Register(Component[string]{Name: "sm", Priority: 40})
	osc.Register(Component[string]{Name: "pt2pt", Aliases: []string{"yoda", "rdma"}, Priority: 20})
	osc.Register(Component[string]{Name: "ucx", Priority: 10})
}

// noFiles keeps the machine's own parameter files out of a test.
const noFiles = "STARLING_SYSCONFDIR=/nonexistent"

// withOptions gives the sources of a rank started with --mca and each name and value.
func withOptions(pairs ...string) Sources {
	var settings []mcatext.Setting
	for ; len(pairs) > 0; pairs = pairs[2:] {
		settings = append(settings, mcatext.Setting{Name: pairs[0], Value: pairs[1]})
	}
	return Sources{Environ: append(mcatext.Environ(settings, nil), noFiles)}
}

func load(t *testing.T, pairs ...string) *Params {
	t.Helper()
	p, err := Load(withOptions(pairs...))
	require.NoError(t, err)
	return p
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
