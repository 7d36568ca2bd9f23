package jobenv

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/job"
)

// A modexReply is rank 0's result, or why it could make none.
type modexReply struct{ Result, Mismatch string }

func (v *modexReply) fields(w *wire) {
	w.text(&v.Result)
	w.text(&v.Mismatch)
}

// modex is the exchange of records at start-up, as Open MPI calls it. Rank 0 combines one record of each rank, and
// gives the result to all. That takes traffic in proportion to the ranks, where each reading all would take their
// square.
func modex[T any, R interface {
	*T
	record
}](e *Env, topic string, mine R, combine func([]T) ([]byte, error)) ([]byte, error) {
	reply := func(contributions [][]byte) []byte {
		all := make([]T, len(contributions))
		for rank := range all {
			if err := decodeFrom(contributions[rank], R(&all[rank]), rank, topic); err != nil {
				return encode(&modexReply{Mismatch: err.Error()})
			}
		}
		result, err := combine(all)
		if err != nil {
			return encode(&modexReply{Mismatch: err.Error()})
		}
		return encode(&modexReply{Result: string(result)})
	}
	var answer []byte
	err := e.await(func(ctx context.Context) (err error) {
		answer, err = e.member.Conn.Modex(ctx, topic, encode(mine), reply)
		return err
	})
	var v modexReply
	if err == nil {
		err = decodeFrom(answer, &v, 0, topic)
	}
	if err == nil && v.Mismatch != "" {
		err = fmt.Errorf("%w: %s", job.ErrMismatch, v.Mismatch)
	}
	return []byte(v.Result), err
}

func decodeFrom(data []byte, r record, rank int, topic string) error {
	if len(data) == 0 {
		return fmt.Errorf("rank %d has not given its %s: is it a Starling program?", rank, topic)
	}
	if err := decode(data, r); err != nil {
		return fmt.Errorf("cannot read the %s of rank %d: %w", topic, rank, err)
	}
	return nil
}

// Fence waits until all ranks have called it, without the help of any component.
func (e *Env) Fence() error { return e.await(e.member.Conn.Fence) }

// await runs a fence for as long as the engine does.
func (e *Env) await(fence func(context.Context) error) error {
	ctx := context.Background()
	if e.engine != nil {
		ctx = e.engine.Context()
	}
	err := fence(ctx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %w", job.ErrPeerLost, err)
}
