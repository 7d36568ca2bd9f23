package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/params/catalog"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func TestPageIsCurrent(t *testing.T) {
	testenv.NeedLong(t, "builds mpiinfo")
	c, err := describeDefaults()
	require.NoError(t, err)
	if !complete(c) {
		t.Skip("the page is that of Linux with cgo")
	}
	committed, err := os.ReadFile(pagePath)
	require.NoError(t, err)
	require.Equal(t, page(c), string(committed), "the page is stale; run: go generate ./test/manual/reference")
}

func TestPage(t *testing.T) {
	got := page(catalog.Catalog{
		Frameworks: []catalog.Framework{{Name: "btl", Help: "moves bytes", Components: []catalog.Component{
			{Name: "vader", Aliases: []string{"sm"}, Priority: 50, Help: "shared memory"},
		}}},
		Params: []catalog.Param{
			{Name: "btl_vader_way", Framework: "btl", Component: "vader", Type: "enum", Default: "a", Level: 4, Help: "a|b or <c>", Accepts: "a (0)", Agreed: true},
			{Name: "mpi_x", Framework: "mpi", Component: catalog.Base, Type: "string", Level: 1, Help: "mpi_y's twin."},
		},
	})
	const header = "| Parameter | Type | Default | Level | Meaning |\n| --- | --- | --- | --- | --- |\n"
	require.Equal(t, introduction+"\n## btl\n\nMoves bytes.\n\n| Component | Priority | What it is |\n| --- | --- | --- |\n"+
		"| `vader` | 50 | Shared memory. Also called `sm`. |\n\n### btl/vader\n\n"+header+
		"| `btl_vader_way` | enum | `a` | 4 | A\\|b or &lt;c>. Values: a (0). Must be the same on all ranks. |\n\n## mpi\n\n"+header+
		"| `mpi_x` | string | empty | 1 | mpi_y's twin. |\n", got)
}
