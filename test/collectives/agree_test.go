package collectives

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// The agreements follow one another, so each also shows that the one before has left the communicator usable.
func TestAgree(t *testing.T) {
	testfabric.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		c, me := (*core.Comm)(world), world.Rank()
		own := fmt.Errorf("cause %d", me)
		failure := []error{nil, own, nil, own}[me]
		err := c.Agree("Test", agreement.Vote{Failure: failure, Terms: fmt.Sprint(me)})
		if failed, ok := errors.AsType[*agreement.Failed](err); failure == nil {
			require.True(t, ok, err)
			require.Equal(t, []any{1, "cause 1"}, []any{failed.Rank, failed.Text})
			require.ErrorIs(t, err, mpi.ErrMismatch)
		} else {
			require.Equal(t, own, err)
		}

		err = c.Agree("Test", agreement.Vote{Terms: fmt.Sprint("takes ", me/2), Noun: "PE"})
		require.EqualError(t, err, "ranks disagree: PE 0 takes 0, but PE 2 takes 1")

		squares := make([]int16, 4)
		require.NoError(t, c.Agree("Test", agreement.Vote{Key: "same", Terms: fmt.Sprint(me), Value: mpi.Ptr(new(int16(me * me))), Values: mpi.Slice(squares)}))
		require.Equal(t, []int16{0, 1, 4, 9}, squares)
	})
}
