package jobenv

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

const addressesKey = "addresses"

// An addressBook holds what the components have put. A rank's values travel as one, so that a peer
// costs one look-up however many components ask.
type addressBook = container.SyncMap[int, table]

// Put implements job.Env.
func (e *Env) Put(key string, value []byte) {
	earlier, _ := e.addresses.Load(e.rank)
	values := table{}
	maps.Copy(values, earlier)
	values[key] = string(value)
	e.addresses.Store(e.rank, values)
}

// Get implements job.Env.
func (e *Env) Get(rank int, key string) ([]byte, error) {
	values, known := e.addresses.Load(rank)
	if !known {
		data, err := e.member.Conn.Get(rank, addressesKey)
		if err == nil {
			err = decode(data, &values)
		}
		if err != nil && !errors.Is(err, bootstrap.ErrNoKey) { // A rank that has none puts nothing.
			return nil, fmt.Errorf("cannot get the addresses of rank %d from the launcher: %w", rank, err)
		}
		e.addresses.Store(rank, values)
	}
	value, ok := values[key]
	if !ok {
		return nil, fmt.Errorf("%w: rank %d has not put %s", job.ErrNoKey, rank, key)
	}
	return []byte(value), nil
}

// choices is what a rank has chosen, of the settings on which all must agree.
type choices struct {
	Digest [sha256.Size]byte
	Set    table // It leaves out the defaults, to stay short.
}

func (c *choices) fields(w *wire) {
	w.block(&c.Digest)
	c.Set.fields(w)
}

// Exchange publishes what the components have put, and waits until all ranks have done so. It fails
// on all ranks alike unless they pass the same values, sorted by name, as agreed.
func (e *Env) Exchange(agreed []mca.Setting) error {
	values, _ := e.addresses.Load(e.rank)
	e.addresses.Store(e.rank, values)
	if len(values) > 0 {
		if err := e.member.Conn.Put(addressesKey, encode(&values)); err != nil {
			return fmt.Errorf("cannot give this rank's addresses to the launcher: %w", err)
		}
	}
	mine := choices{Set: table{}}
	digest, setting := sha256.New(), wire{bytes: make([]byte, 0, 128)}
	for _, s := range agreed {
		setting.bytes = setting.bytes[:0]
		setting.text(&s.Name)
		setting.text(&s.Value)
		digest.Write(setting.bytes)
		if s.Source != "default" {
			mine.Set[s.Name] = s.Value
		}
	}
	digest.Sum(mine.Digest[:0])
	_, err := modex(e, "choices", &mine, func(all []choices) ([]byte, error) { return nil, compare(all, agreed) })
	return err
}

// compare names the first difference from rank 0, whose settings are agreed.
func compare(all []choices, agreed []mca.Setting) error {
	for rank, other := range all {
		if other.Digest == all[0].Digest {
			continue
		}
		for _, s := range agreed {
			value, set := other.Set[s.Name]
			if set && value != s.Value {
				return fmt.Errorf("%s is %q on rank 0 but %q on rank %d: give all ranks the same, with --mca", s.Name, s.Value, value, rank)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(all[0].Set)) {
			if _, set := other.Set[name]; !set {
				return fmt.Errorf("%s is %q on rank 0 but not set on rank %d: give all ranks the same, with --mca", name, all[0].Set[name], rank)
			}
		}
		return fmt.Errorf("ranks 0 and %d link different components: import the same ones in all programs of a job", rank)
	}
	return nil
}
