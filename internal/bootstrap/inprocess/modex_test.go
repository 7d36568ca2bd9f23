package inprocess

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/starling-mpi/starling/internal/bootstrap"
)

type countingConn struct {
	bootstrap.Conn
	gets, fences int
}

// Get counts a round trip for each piece that PMI would make of the value.
func (c *countingConn) Get(rank int, key string) ([]byte, error) {
	value, err := c.Conn.Get(rank, key)
	c.gets += 1 + len(value)/480
	return value, err
}

func (c *countingConn) Fence(ctx context.Context) error {
	c.fences++
	return c.Conn.Fence(ctx)
}

func TestModexByKeys(t *testing.T) {
	for name, tc := range map[string]struct {
		ranks        int
		nodeOf       func(rank int) int
		gets, fences int // No rank takes more.
	}{
		"a small job":   {8, func(rank int) int { return rank / 2 }, 8, 2},
		"one node":      {200, func(int) int { return 0 }, 200, 2},
		"a rank a node": {200, func(rank int) int { return rank }, 200, 2},
		"in blocks":     {1000, func(rank int) int { return rank / 32 }, 64, 3},
		"in turn":       {1000, func(rank int) int { return 7 + rank%32 }, 64, 3},
	} {
		t.Run(name, func(t *testing.T) {
			want := make([][]byte, tc.ranks)
			for rank := range want {
				want[rank] = fmt.Appendf(nil, "%s node %d, rank %d", strings.Repeat("long ", 30), tc.nodeOf(rank), rank)
			}
			var ranks sync.WaitGroup
			defer ranks.Wait()
			for rank, conn := range Conns(tc.ranks) {
				ranks.Go(func() {
					c := &countingConn{Conn: conn}
					result, err := bootstrap.ModexByKeys(t.Context(), c, tc.nodeOf, "topic", want[rank], func(all [][]byte) []byte {
						assert.Equal(t, want, all)
						return fmt.Append(nil, "from rank ", rank)
					})
					assert.NoError(t, err)
					assert.Equal(t, "from rank 0", string(result))
					assert.LessOrEqual(t, c.gets, tc.gets)
					assert.Equal(t, tc.fences, c.fences)
				})
			}
		})
	}
}
