package coll

import (
	"reflect"
	"strconv"
	"sync"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// A Kind names a collective operation.
type Kind uint8

// The collectives. More may be added.
const (
	Barrier Kind = iota
	Bcast
	Gather
	Gatherv
	Scatter
	Scatterv
	Allgather
	Allgatherv
	Alltoall
	Alltoallv
	Reduce
	Allreduce
	ReduceScatter
	Scan
	Exscan
	NeighborAllgather
	NeighborAlltoall
	NeighborAlltoallv

	// Custom is the kind of a function given to [Queue.RunFunc], unless [NewKind] has made it one.
	Custom
)

var kindNames = []string{
	"Barrier", "Bcast", "Gather", "Gatherv", "Scatter", "Scatterv", "Allgather", "Allgatherv",
	"Alltoall", "Alltoallv", "Reduce", "Allreduce", "ReduceScatter", "Scan", "Exscan",
	"NeighborAllgather", "NeighborAlltoall", "NeighborAlltoallv", "another collective",
}

// NewKind returns a kind for [Queue.RunFunc], which ranks tell from all others if they disagree about a call.
// Only Starling's core calls it, as it is initialized, so all programs number the kinds alike.
func NewKind(name string) Kind {
	if len(kindNames) == maxKinds {
		panic("coll: a digest has no room for the kind " + name)
	}
	kindNames = append(kindNames, name)
	return Kind(len(kindNames) - 1)
}

// String returns the name of the blocking call in package mpi.
func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		return "Kind(" + strconv.Itoa(int(k)) + ")"
	}
	return kindNames[k]
}

func reduces(kind Kind) bool { return kind >= Reduce && kind <= Exscan }

func hasRoot(kind Kind) bool { return kind >= Bcast && kind <= Scatterv || kind == Reduce }

// A kindSet has a bit for each Kind.
type kindSet uint64

func (s kindSet) has(kind Kind) bool { return s>>(kind%64)&1 != 0 }

// kindsByType remembers the results of kindsOf, whose assertions would cost as much as the rest of a Split.
var kindsByType sync.Map

// kindsOf returns the collectives that a context implements.
func kindsOf(x Context) kindSet {
	if kinds, ok := kindsByType.Load(reflect.TypeOf(x)); ok {
		return kinds.(kindSet)
	}
	kinds := implements[Barrierer](x, Barrier) | implements[Bcaster](x, Bcast) |
		implements[Gatherer](x, Gather) | implements[Gatherver](x, Gatherv) |
		implements[Scatterer](x, Scatter) | implements[Scatterver](x, Scatterv) |
		implements[Allgatherer](x, Allgather) | implements[Allgatherver](x, Allgatherv) |
		implements[Alltoaller](x, Alltoall) | implements[Alltoallver](x, Alltoallv) |
		implements[Reducer](x, Reduce) | implements[Allreducer](x, Allreduce) | implements[ReduceScatterer](x, ReduceScatter) |
		implements[Scanner](x, Scan) | implements[Exscanner](x, Exscan) |
		implements[NeighborExchanger](x, NeighborAllgather, NeighborAlltoall, NeighborAlltoallv)
	kindsByType.Store(reflect.TypeOf(x), kinds)
	return kinds
}

func implements[I any](x Context, kinds ...Kind) (set kindSet) {
	if _, ok := x.(I); ok {
		for _, kind := range kinds {
			set |= 1 << kind
		}
	}
	return set
}

// These are the optional interfaces of a Context. The package comment has the rules that hold for all.
type (
	// A Barrierer returns once all ranks have called.
	Barrierer interface{ Barrier() error }

	// A Bcaster copies the root's buf to all ranks.
	Bcaster interface {
		Bcast(buf datatype.Buffer, root int) error
	}

	// A Gatherer copies each rank's src to its block of the root's dst. src may be that block.
	Gatherer interface {
		Gather(dst, src datatype.Buffer, root int) error
	}

	// A Gatherver is a Gatherer with a Buffer for each rank. Only the root knows all the sizes.
	Gatherver interface {
		Gatherv(dst []datatype.Buffer, src datatype.Buffer, root int) error
	}

	// A Scatterer copies each rank's block of the root's src to its dst. dst may be that block.
	Scatterer interface {
		Scatter(dst, src datatype.Buffer, root int) error
	}

	// A Scatterver is a Scatterer with a Buffer for each rank. Only the root knows all the sizes.
	Scatterver interface {
		Scatterv(dst datatype.Buffer, src []datatype.Buffer, root int) error
	}

	// An Allgatherer copies each rank's src to its block of every dst. src may be that block.
	Allgatherer interface {
		Allgather(dst, src datatype.Buffer) error
	}

	// An Allgatherver is an Allgatherer with a Buffer for each rank.
	Allgatherver interface {
		Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error
	}

	// An Alltoaller copies block j of rank i's src to block i of rank j's dst. src may be dst.
	Alltoaller interface {
		Alltoall(dst, src datatype.Buffer) error
	}

	// An Alltoallver is an Alltoaller with a Buffer for each rank. Any src[i] may be dst[i]. The
	// ranks share no sizes.
	Alltoallver interface {
		Alltoallv(dst, src []datatype.Buffer) error
	}

	// A Reducer combines every src into the root's dst. src may be dst.
	Reducer interface {
		Reduce(dst, src []byte, k op.Kernel, root int) error
	}

	// An Allreducer combines every src into every dst. src may be dst.
	Allreducer interface {
		Allreduce(dst, src []byte, k op.Kernel) error
	}

	// A ReduceScatterer combines src[bounds[i]:bounds[i+1]] of all ranks into rank i's dst. dst may
	// be that part of src.
	ReduceScatterer interface {
		ReduceScatter(dst, src []byte, bounds []int, k op.Kernel) error
	}

	// A Scanner combines the src of ranks 0 to i into rank i's dst. src may be dst.
	Scanner interface {
		Scan(dst, src []byte, k op.Kernel) error
	}

	// An Exscanner combines the src of ranks 0 to i-1 into rank i's dst, which is empty on rank 0.
	// src may be dst.
	Exscanner interface {
		Exscan(dst, src []byte, k op.Kernel) error
	}

	// A NeighborExchanger serves all the neighbour collectives. It sends src[i] to rank to[i], and receives dst[i]
	// from rank from[i]. A rank may be listed several times, and be this one; the blocks of two ranks then match
	// in the order listed. The ranks share no sizes.
	NeighborExchanger interface {
		NeighborExchange(dst []datatype.Buffer, from []int, src []datatype.Buffer, to []int) error
	}
)
