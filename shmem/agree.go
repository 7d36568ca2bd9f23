package shmem

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/mpi"
)

// A proposal is what one PE is about to do, and all must do alike.
type proposal struct {
	key         string // It is equal on PEs that agree.
	description string // Errors show it after "PE 3 ", or the key if it is empty.
	failure     error  // It says why this PE cannot take part.
}

type digest struct {
	Hash   uint64
	Failed bool
}

// agree is a barrier that fails on all PEs unless they make the same proposal and none has a failure.
func agree(c *mpi.Comm, p proposal) error {
	hash := fnv.New64a()
	hash.Write([]byte(p.key))
	mine := digest{hash.Sum64(), p.failure != nil}
	digests, err := mpi.AllgatherValue(c, mine)
	if err != nil {
		return err
	}
	differing := slices.IndexFunc(digests, func(b digest) bool { return b != digests[0] })
	if differing < 0 {
		return p.failure
	}

	// Only one PE's error may reach the user, so each names both sides.
	description := cmp.Or(p.description, p.key)
	if p.failure != nil {
		description = fmt.Sprintf("fails (%v)", p.failure)
	}
	first, err := bcastString(c, 0, description)
	if err != nil {
		return err
	}
	other, err := bcastString(c, differing, description)
	return cmp.Or(err, p.failure, fmt.Errorf("%w: PE 0 %s, but PE %d %s", mpi.ErrMismatch, first, differing, other))
}

// bcastString returns the root's string on all PEs.
func bcastString(c *mpi.Comm, root int, description string) (string, error) {
	text := make([]byte, 512)
	copy(text, description)
	err := c.Bcast(mpi.Slice(text), root)
	return strings.TrimRight(string(text), "\x00"), err
}
