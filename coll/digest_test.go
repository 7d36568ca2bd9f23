package coll

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/pml"
)

// allCalls returns every short call on a number of ranks that a digest tells apart.
func allCalls(ranks int) (calls []Call) {
	ops := []op.Op{op.NewOp(func(a, _ int) int { return a })}
	for code := range uint8(255) {
		if o, ok := op.FromCode(code); ok {
			ops = append(ops, o)
		}
	}
	buffers := []datatype.Buffer{{}, datatype.Ptr(new(bool)), datatype.Ptr(new(int32)), datatype.Ptr(new(float32)),
		datatype.Ptr(new(int64)), datatype.Ptr(new(uint64)), datatype.Ptr(new(complex128))}
	for kind := range Kind(len(kindNames)) {
		for root := 0; root == 0 || root < ranks && hasRoot(kind); root++ {
			if !reduces(kind) {
				calls = append(calls, Call{Kind: kind, Root: root})
				continue
			}
			for _, o := range ops {
				for _, b := range buffers {
					calls = append(calls, Call{Kind: kind, Root: root, Op: o, Src: b})
				}
			}
		}
	}
	return calls
}

func TestDigestNamesEveryCallOnFewRanks(t *testing.T) {
	const ranks, number = 21, 123456
	own, theirs := digester{ranks: ranks}, digester{ranks: ranks}
	seen := map[int]bool{own.begin(number, &Call{Kind: Barrier}): true}
	for _, call := range allCalls(ranks) {
		if tag := theirs.begin(number, &call); call.Kind != Barrier {
			require.False(t, seen[tag], "%v", theirs.own)
			require.Less(t, int(pml.Digest(tag)), minReservedDigest)
			require.Equal(t, theirs.own.String(), own.compare(pml.Digest(tag), 0).theirs)
			seen[tag] = true
		}
	}
}

func TestDigestShowsEveryRootAndWrap(t *testing.T) {
	var d digester
	roots, wraps := map[int]bool{}, map[int]bool{}
	for i := range 32000 {
		roots[d.begin(1, &Call{Kind: Reduce, Root: i, Op: op.Sum})] = true
		wraps[d.begin(uint64(i)<<8, &Call{Kind: Barrier})] = true
	}
	require.Len(t, roots, 32000)
	require.Len(t, wraps, 32000)
}
