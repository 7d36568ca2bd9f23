package shmem

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/mpi"
)

// A proposal is what one PE is about to do, and all must.
type proposal struct {
	key       string // equal on PEs that agree
	words     string // for errors, after "PE 3 "; the key, if empty
	objection error  // why this PE cannot
}

type ballot struct {
	Hash    uint64
	Objects bool
}

// agree is a barrier that fails on all PEs unless they make the same proposal and none objects.
func agree(c *mpi.Comm, p proposal) error {
	hash := fnv.New64a()
	hash.Write([]byte(p.key))
	mine := ballot{hash.Sum64(), p.objection != nil}
	ballots, err := mpi.AllgatherValue(c, mine)
	if err != nil {
		return err
	}
	dissenter := slices.IndexFunc(ballots, func(b ballot) bool { return b != ballots[0] })
	if dissenter < 0 {
		return p.objection
	}

	// Only one PE's error may reach the user, so each tells the whole story.
	words := cmp.Or(p.words, p.key)
	if p.objection != nil {
		words = fmt.Sprintf("fails (%v)", p.objection)
	}
	first, err := hear(c, 0, words)
	if err != nil {
		return err
	}
	other, err := hear(c, dissenter, words)
	return cmp.Or(err, p.objection, fmt.Errorf("%w: PE 0 %s, but PE %d %s", mpi.ErrMismatch, first, dissenter, other))
}

// hear returns one PE's words on all.
func hear(c *mpi.Comm, speaker int, words string) (string, error) {
	text := make([]byte, 512)
	copy(text, words)
	err := c.Bcast(mpi.Slice(text), speaker)
	return strings.TrimRight(string(text), "\x00"), err
}
