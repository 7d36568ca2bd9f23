package jobenv

import (
	"context"
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/job"
)

// A verdict is rank 0's conclusion, or why it could draw none.
type verdict struct{ Conclusion, Disagreement string }

func (v *verdict) fields(w *wire) {
	w.text(&v.Conclusion)
	w.text(&v.Disagreement)
}

// confer has rank 0 draw a conclusion from one record of each rank, and gives it to all. That takes
// traffic in proportion to the ranks, where each reading all would take their square.
func confer[T any, R interface {
	*T
	record
}](e *Env, topic string, mine R, conclude func([]T) ([]byte, error)) ([]byte, error) {
	answer, err := e.gather(topic, encode(mine), func(brought [][]byte) []byte {
		all := make([]T, len(brought))
		for rank := range all {
			if err := take(brought[rank], R(&all[rank]), rank, topic); err != nil {
				return encode(&verdict{Disagreement: err.Error()})
			}
		}
		conclusion, err := conclude(all)
		if err != nil {
			return encode(&verdict{Disagreement: err.Error()})
		}
		return encode(&verdict{Conclusion: string(conclusion)})
	})
	var v verdict
	if err == nil {
		err = take(answer, &v, 0, topic)
	}
	if err == nil && v.Disagreement != "" {
		err = fmt.Errorf("%w: %s", job.ErrMismatch, v.Disagreement)
	}
	return []byte(v.Conclusion), err
}

func take(data []byte, r record, rank int, topic string) error {
	if len(data) == 0 {
		return fmt.Errorf("rank %d has not given its %s: is it a Starling program?", rank, topic)
	}
	if err := decode(data, r); err != nil {
		return fmt.Errorf("cannot read the %s of rank %d: %w", topic, rank, err)
	}
	return nil
}

// gather is bootstrap.Supervised.Confer under any launcher.
func (e *Env) gather(topic string, mine []byte, conclude func([][]byte) []byte) (answer []byte, err error) {
	conn := e.seat.Conn
	if mpirun, ok := conn.(bootstrap.Supervised); ok {
		err = e.await(func(ctx context.Context) error {
			answer, err = mpirun.Confer(ctx, mine, conclude)
			return err
		})
		return answer, err
	}
	if err := e.publish(topic+".mine", mine); err != nil {
		return nil, err
	}
	if e.rank != 0 {
		if err := e.Fence(); err != nil {
			return nil, err
		}
		return e.lookUp(0, topic)
	}
	all := make([][]byte, conn.Size())
	for rank := range all {
		if all[rank], err = e.lookUp(rank, topic+".mine"); err != nil {
			return nil, err
		}
	}
	answer = conclude(all)
	return answer, e.publish(topic, answer)
}

// publish puts a value and waits for all ranks.
func (e *Env) publish(key string, value []byte) error {
	if err := e.seat.Conn.Put(key, value); err != nil {
		return fmt.Errorf("cannot give %s to the launcher: %w", key, err)
	}
	return e.Fence()
}

// lookUp returns nothing for a key that the rank has not put.
func (e *Env) lookUp(rank int, key string) ([]byte, error) {
	value, err := e.seat.Conn.Get(rank, key)
	if err != nil && !errors.Is(err, bootstrap.ErrNoKey) {
		return nil, fmt.Errorf("cannot get the %s of rank %d from the launcher: %w", key, rank, err)
	}
	return value, nil
}

// Fence waits until all ranks have called it, without the help of any component.
func (e *Env) Fence() error { return e.await(e.seat.Conn.Fence) }

// await runs a fence for as long as the engine does.
func (e *Env) await(fence func(context.Context) error) error {
	ctx := context.Background()
	if e.engine != nil {
		ctx = e.Context()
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
