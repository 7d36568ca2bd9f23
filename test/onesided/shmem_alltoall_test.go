package onesided

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/shmem"
)

const (
	bufferWords = 1 << 20 / 4
	guardWords  = 16
	guardWord   = 0xffff_ffff
)

func word(sender, receiver, index int) uint32 { return uint32(sender<<25 | receiver<<19 | index) }

// An exchange is two buffers of 1 MiB, with guard words before, between and after.
type exchange struct{ all, dst, src shmem.Sym[uint32] }

// check runs a transposition, and compares every word of the exchange with what it should be.
func (e exchange) check(team *shmem.Team, perPE int, transpose func() error) error {
	all, me := e.all.Local(), team.Me()
	for i := range all {
		all[i] = guardWord
	}
	want := append([]uint32(nil), all...)
	src := e.src.Local()
	for other := range team.Size() {
		for i := range perPE {
			at := other*perPE + i
			src[at] = word(me, other, i)
			want[guardWords+at], want[2*guardWords+bufferWords+at] = word(other, me, i), word(me, other, i)
		}
	}
	if err := transpose(); err != nil {
		return err
	}
	for i := range want {
		if all[i] != want[i] {
			return fmt.Errorf("%d words a PE in a team of %d: word %d is %#x, not %#x", perPE, team.Size(), i, all[i], want[i])
		}
	}
	return nil
}

func (e exchange) byAlltoall(team *shmem.Team, perPE int) error {
	return e.check(team, perPE, func() error { return shmem.Alltoall(team, e.dst, e.src, perPE) })
}

// byPuts tests the osc component, which Alltoall does not use.
func (e exchange) byPuts(world *shmem.World, perPE int) error {
	return e.check(world.Team, perPE, func() error {
		err := world.Sync()
		for other := 0; other < world.Size() && err == nil; other++ {
			err = e.dst.PutNBI(e.src.Local()[other*perPE:][:perPE], other, world.Me()*perPE)
		}
		if err != nil {
			return err
		}
		return world.Barrier()
	})
}

func alltoall32() {
	shmem.Main(func(_ context.Context, world *shmem.World) error {
		all, err := shmem.Alloc[uint32](world, 2*bufferWords+3*guardWords)
		if err != nil {
			return err
		}
		e := exchange{all, all.Sub(guardWords, bufferWords), all.Sub(2*guardWords+bufferWords, bufferWords)}
		perPE := bufferWords / world.Size()
		subset, err := world.SplitStrided(1, 3, 11) // This includes PE 31.
		if err != nil {
			return err
		}
		if err := errors.Join(e.byAlltoall(world.Team, perPE), e.byAlltoall(world.Team, 0), e.byPuts(world, perPE)); err != nil {
			return err
		}
		if subset != nil {
			if err := e.byAlltoall(subset, perPE-1); err != nil {
				return err
			}
		}
		neighbors := 0
		for other := range world.Size() {
			if all.Shared(other) != nil {
				neighbors++
			}
		}
		fmt.Printf("%02d right, on a node of %d\n", world.Me(), neighbors)
		return nil
	})
}

func TestAlltoallOn32PEs(t *testing.T) {
	testenv.NeedTime(t, "starts 32 processes")
	testenv.NeedLinux(t)
	for _, spml := range []string{"yoda", "ucx"} {
		for hosts, onFirst := range map[string]int{"nodeA:32": 32, "nodeA:31,nodeB:1": 31, "nodeA:1,nodeB:31": 1} {
			t.Run(spml+"/"+hosts, func(t *testing.T) {
				if spml == "ucx" || onFirst != 31 {
					testenv.NeedLong(t, "starts 32 more processes")
				}
				if spml == "ucx" {
					testenv.UseUCX(t, "sm,tcp,self")
				}
				var want []string
				for pe := range 32 {
					neighbors := onFirst
					if pe >= onFirst {
						neighbors = 32 - onFirst
					}
					want = append(want, fmt.Sprintf("%02d right, on a node of %d", pe, neighbors))
				}
				r := oshrun(t, "-np 32 --mca plm fork --mca spml "+spml+" --host "+hosts, testjob.Program(t, "alltoall32"))
				require.Equal(t, want, r.OK().Lines())
			})
		}
	}
}
