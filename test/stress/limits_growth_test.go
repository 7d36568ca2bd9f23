package stress

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

// requireLinear holds a cost to growing about tenfold, where a quadratic one grows a hundredfold.
// It compares steps, so that a fixed cost cannot hide the growth.
func requireLinear(t *testing.T, n int, cost func(n int) int) {
	t.Helper()
	const noise = 64 << 10
	none, some, many := cost(1), cost(n), cost(10*n)
	t.Logf("1: %d bytes, %d: %d, %d: %d", none, n, some, 10*n, many)
	require.Less(t, many-none, 20*max(some-none, noise))
}

func TestTenTimesTheInputAllocatesTenTimesAsMuch(t *testing.T) {
	for name, of := range map[string]func(n int) input{
		"ranks":     func(n int) input { return input{args: fmt.Sprint("-np ", n, " p")} },
		"node list": func(n int) input { return input{args: fmt.Sprintf("--map-by node -H n[1-%d]:2 p", n)} },
		"Slurm": func(n int) input {
			return input{args: "p", env: fmt.Sprintf(slurm+"n[1-%d] SLURM_TASKS_PER_NODE=2(x%[1]d)", n)}
		},
		"arguments": func(n int) input { return input{args: "p" + strings.Repeat(" word", n)} },
		"hostfile":  func(n int) input { return input{args: "--hostfile f p", files: file("f", lines(n, "n%d slots=2"))} },
		"rankfile": func(n int) input {
			return input{args: "--rankfile f p", files: file("f", lines(n, "rank %d=n%[1]d slot=0"))}
		},
		"app file": func(n int) input { return input{args: "--app f", files: file("f", lines(n, "-n 1 -H n%d p"))} },
		"programs with variables": func(n int) input {
			return input{args: "--tune t --app f", files: map[string]string{"f": lines(n, "-n 1 p %d"), "t": lines(n, "-x A%d=1")}}
		},
		"programs that pick from a hostfile": func(n int) input {
			return input{args: "--app f", files: map[string]string{"f": lines(n, "-n 1 --hostfile h -H n%d p"), "h": lines(n, "n%d")}}
		},
		"tune file":  func(n int) input { return input{args: "--tune f p", files: file("f", lines(n, "a%d = 1"))} },
		"parameters": func(n int) input { return input{env: paramsIn + "f", files: file("f", lines(n, "a%d = 1"))} },
		"TOML":       func(n int) input { return input{env: paramsIn + "f.toml", files: file("f.toml", lines(n, "a%d = 1"))} },
		"rules": func(n int) input {
			return input{env: rulesIn + "f", files: file("f", lines(n, "[[bcast]]\nalgorithm = 1\nmax_bytes = %d"))}
		},
		"numbered rules": func(n int) input {
			return input{env: rulesIn + "f", files: file("f", fmt.Sprintln("1 2 1 4", n)+lines(n, "%d 3 0 0"))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.OneIn(t, 4)
			t.Parallel()
			requireLinear(t, 300, func(n int) int {
				r, allocated := of(n).run(t)
				r.OK()
				return allocated
			})
		})
	}
}

func TestDatatypesGrowWithTheirArguments(t *testing.T) {
	int32s := datatype.Of[int32]()
	nest := func(wrap func(*datatype.Type) *datatype.Type) func(int) *datatype.Type {
		return func(n int) *datatype.Type {
			inner := int32s
			for range n {
				inner = wrap(inner)
			}
			return inner
		}
	}
	for name, c := range map[string]struct {
		n     int
		build func(n int) *datatype.Type
	}{
		"blocks": {3000, func(n int) *datatype.Type {
			lengths, places := make([]int, n), make([]int, n)
			for i := range n {
				lengths[i], places[i] = 1+i%3, 5*i+i%2
			}
			return datatype.Indexed(lengths, places, int32s)
		}},
		"nesting": {99, nest(func(inner *datatype.Type) *datatype.Type {
			return datatype.Struct(datatype.Field{Count: 1, Type: int32s}, datatype.Field{Offset: 8, Count: 1, Type: inner})
		})},
		"doubling": {5, nest(func(inner *datatype.Type) *datatype.Type {
			return datatype.Struct(datatype.Field{Count: 1, Type: inner}, datatype.Field{Offset: 8, Count: 1, Type: int32s},
				datatype.Field{Offset: 16, Count: 1, Type: inner})
		})},
	} {
		t.Run(name, func(t *testing.T) {
			requireLinear(t, c.n, func(n int) int {
				before := memory().TotalAlloc
				data, err := c.build(n).MarshalBinary()
				require.NoError(t, err)
				parsed, err := datatype.ParseBinary(data)
				require.NoError(t, err)
				require.Less(t, len(parsed.String()), 1000)
				return int(memory().TotalAlloc - before)
			})
		})
	}
}
