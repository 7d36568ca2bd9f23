package onesided

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

const guard = -1

// checkCollectives is called by all PEs, with a nil team by those outside it.
func checkCollectives(p pe, team *shmem.Team) {
	const longest = 3000
	dst, src := alloc[int64](p, p.size*longest+2), alloc[int64](p, p.size*longest)
	for _, n := range []int{0, 1, longest} {
		if team == nil {
			break
		}
		for _, c := range collectives(p, team, src, n) {
			copy(src.Local(), pattern(team.Me(), p.size*longest))
			want := slices.Repeat([]int64{guard}, len(dst.Local()))
			copy(dst.Local(), want)
			copy(want[1:], c.want)
			p.ok(c.call(dst.Sub(1, len(want)-1)))
			same(p, want, dst.Local(), c.name)
			same(p, pattern(team.Me(), p.size*longest), src.Local(), "src after "+c.name)
		}
	}
	p.ok(dst.Free())
	p.ok(src.Free())
}

type collective struct {
	name string
	want []int64
	call func(dst shmem.Sym[int64]) error
}

// collectives returns each call with its serial result, for a src that holds its PE's pattern.
func collectives(p pe, team *shmem.Team, src shmem.Sym[int64], n int) []collective {
	me, size := team.Me(), team.Size()
	var even, uneven, transposed []int64
	sum := make([]int64, n)
	for other := range size {
		even = append(even, pattern(other, n)...)
		uneven = append(uneven, pattern(other, n*other/size)...)
		transposed = append(transposed, pattern(other, n*size)[me*n:][:n]...)
		for i, v := range pattern(other, n) {
			sum[i] += v
		}
	}
	collect := func(count int, want []int64) func(shmem.Sym[int64]) error {
		return func(dst shmem.Sym[int64]) error {
			total, err := shmem.Collect(team, dst, src.Sub(0, count))
			require.Equal(p, len(want), total, err)
			return err
		}
	}
	last := mpi.NewOp(func(_, b int64) int64 { return b })
	return []collective{
		{"Broadcast", pattern(size/2, n), func(dst shmem.Sym[int64]) error { return shmem.Broadcast(team, dst, src.Sub(0, n), size/2) }},
		{"even Collect", even, collect(n, even)},
		{"uneven Collect", uneven, collect(n*me/size, uneven)},
		{"Alltoall", transposed, func(dst shmem.Sym[int64]) error { return shmem.Alltoall(team, dst, src, n) }},
		{"Reduce", sum, func(dst shmem.Sym[int64]) error { return shmem.Reduce(team, dst, src.Sub(0, n), mpi.Sum) }},
		{"ordered Reduce", pattern(size-1, n), func(dst shmem.Sym[int64]) error { return shmem.Reduce(team, dst, src.Sub(0, n), last) }},
	}
}

func checkReduceInPlace(p pe) {
	const n = 50_000
	s := alloc[int64](p, n)
	copy(s.Local(), slices.Repeat([]int64{int64(p.me + 1)}, n))
	p.ok(shmem.Reduce(p.world.Team, s, s, mpi.Sum))
	same(p, slices.Repeat([]int64{int64(p.size * (p.size + 1) / 2)}, n), s.Local(), "Reduce in place")
	p.ok(s.Free())
}

func checkTeam(p pe, start, stride, size int) {
	members := make([]int, size)
	for i := range members {
		members[i] = start + i*stride
	}
	team, err := p.world.SplitStrided(start, stride, size)
	p.ok(err)
	require.Equal(p, slices.Contains(members, p.me), team != nil)
	checkCollectives(p, team)

	inbox := alloc[int](p, 1)
	if team != nil {
		require.Equal(p, size, team.Size())
		require.Equal(p, p.me, members[team.Me()])
		for other := range p.size {
			if i := slices.Index(members, other); i >= 0 {
				require.Equal(p, []int{i, other}, []int{p.world.Translate(other, team), team.Translate(i, p.world.Team)})
			} else {
				require.Equal(p, mpi.Undefined, p.world.Translate(other, team))
			}
		}
		p.ok(inbox.Put([]int{team.Me()}, members[(team.Me()+1)%size], 0))
		p.ok(team.Barrier())
		require.Equal(p, (team.Me()+size-1)%size, inbox.Local()[0])
		p.ok(team.Free())
		require.ErrorIs(p, team.Sync(), mpi.ErrClosed)
		require.ErrorIs(p, team.Free(), mpi.ErrClosed)
	}
	p.ok(inbox.Free())
}

func TestTeams(t *testing.T) {
	run(t, mixed, 7, func(p pe) {
		for _, split := range [][3]int{{0, 1, 7}, {1, 2, 3}, {0, 3, 3}, {6, -1, 5}, {4, 0, 1}} {
			checkTeam(p, split[0], split[1], split[2])
		}
		even, err := p.world.SplitStrided(0, 2, 4)
		p.ok(err)
		if even != nil {
			inner, err := even.SplitStrided(1, 2, 2)
			p.ok(err)
			require.Equal(p, p.me == 2 || p.me == 6, inner != nil)
			if inner != nil {
				require.Equal(p, 6, inner.Translate(1, p.world.Team))
			}
		}
	})
}

func TestCollectivesWithOverlap(t *testing.T) {
	run(t, mixed, 3, func(p pe) {
		s, team, me := alloc[int](p, 4), p.world.Team, p.me
		fill := func() { copy(s.Local(), []int{10 * me, 10*me + 1, 10*me + 2, 10*me + 3}) }
		fill()
		p.ok(shmem.Broadcast(team, s.Sub(1, 3), s.Sub(0, 3), 2))
		require.Equal(p, []int{10 * me, 20, 21, 22}, s.Local())
		fill()
		p.ok(shmem.Alltoall(team, s, s, 1))
		require.Equal(p, []int{me, 10 + me, 20 + me, 10*me + 3}, s.Local())
		fill()
		p.ok(errorOf(shmem.Collect(team, s, s.Sub(0, me))))
		require.Equal(p, []int{10, 20, 21, 10*me + 3}, s.Local())
	})
}
