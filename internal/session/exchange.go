package session

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/internal/boot"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// An addressBook holds what the components have put. A rank's values travel as one, so that a peer
// costs one look-up however many components ask.
type addressBook struct {
	mu     sync.Mutex
	byRank map[int]map[string][]byte
}

func (b *addressBook) get(rank int) (map[string][]byte, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	values, ok := b.byRank[rank]
	return values, ok
}

func (b *addressBook) set(rank int, values map[string][]byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byRank == nil {
		b.byRank = map[int]map[string][]byte{}
	}
	b.byRank[rank] = values
}

// Put implements job.Env.
func (e *Env) Put(key string, value []byte) {
	earlier, _ := e.addresses.get(e.rank)
	values := map[string][]byte{}
	maps.Copy(values, earlier)
	values[key] = slices.Clone(value)
	e.addresses.set(e.rank, values)
}

// Get implements job.Env.
func (e *Env) Get(rank int, key string) ([]byte, error) {
	values, known := e.addresses.get(rank)
	if !known {
		if err := getJSON(e.seat.Conn, rank, "addresses", &values); err != nil {
			return nil, err
		}
		e.addresses.set(rank, values)
	}
	value, ok := values[key]
	if !ok {
		return nil, fmt.Errorf("%w: rank %d has not put %s", job.ErrNoKey, rank, key)
	}
	return value, nil
}

// choices is what a rank has settled on, of the things that all must settle alike.
type choices struct {
	Digest []byte
	Set    map[string]string // only what is not a default, to keep it short
}

// Exchange publishes what the components have put, and waits until all ranks have done so. It fails
// on all ranks alike unless they pass the same values, sorted by name, as agreed.
func (e *Env) Exchange(agreed []mca.Setting) error {
	values, _ := e.addresses.get(e.rank)
	if err := putJSON(e.seat.Conn, "addresses", values); err != nil {
		return err
	}
	mine := choices{Set: map[string]string{}}
	digest := sha256.New()
	for _, s := range agreed {
		fmt.Fprintf(digest, "%q=%q\n", s.Name, s.Value)
		if s.Source != "default" {
			mine.Set[s.Name] = s.Value
		}
	}
	mine.Digest = digest.Sum(nil)
	_, err := confer(e, "choices", mine, func(all []choices) (struct{}, error) { return struct{}{}, compare(all, agreed) })
	return err
}

// compare names the first difference from rank 0, whose settings are agreed.
func compare(all []choices, agreed []mca.Setting) error {
	for rank, other := range all {
		if slices.Equal(other.Digest, all[0].Digest) {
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

// confer has rank 0 draw a conclusion from one value of each rank, and gives it to all. That takes
// a number of look-ups in proportion to the ranks, where each reading all would take their square.
func confer[T, C any](e *Env, topic string, mine T, conclude func([]T) (C, error)) (C, error) {
	var verdict struct {
		Conclusion   C
		Disagreement string
	}
	conn := e.seat.Conn
	err := putJSON(conn, topic+".mine", mine)
	if err == nil {
		err = e.Fence()
	}
	if err == nil && e.rank == 0 {
		all := make([]T, conn.Size())
		for rank := range all {
			if err := getJSON(conn, rank, topic+".mine", &all[rank]); err != nil {
				return verdict.Conclusion, err
			}
		}
		if verdict.Conclusion, err = conclude(all); err != nil {
			verdict.Disagreement = err.Error()
		}
		err = putJSON(conn, topic, verdict)
	}
	if err == nil {
		err = e.Fence()
	}
	if err == nil && e.rank != 0 {
		err = getJSON(conn, 0, topic, &verdict)
	}
	if err == nil && verdict.Disagreement != "" {
		err = fmt.Errorf("%w: %s", job.ErrMismatch, verdict.Disagreement)
	}
	return verdict.Conclusion, err
}

// Fence waits until all ranks have called it, without the help of any component.
func (e *Env) Fence() error {
	ctx := context.Background()
	if e.engine != nil {
		ctx = e.Context()
	}
	err := e.seat.Conn.Fence(ctx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %w", job.ErrPeerLost, err)
}

func putJSON(conn boot.Conn, key string, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		err = conn.Put(key, text)
	}
	if err != nil {
		return fmt.Errorf("cannot give %s to the launcher: %w", key, err)
	}
	return nil
}

func getJSON(conn boot.Conn, rank int, key string, value any) error {
	text, err := conn.Get(rank, key)
	if errors.Is(err, boot.ErrNoKey) {
		return fmt.Errorf("rank %d has not given its %s: is it a Starling program?", rank, key)
	}
	if err == nil {
		err = json.Unmarshal(text, value)
	}
	if err != nil {
		return fmt.Errorf("cannot get the %s of rank %d from the launcher: %w", key, rank, err)
	}
	return nil
}
