package bootstrap

import (
	"context"
	"errors"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// This file holds the fences of a supervised rank.

func (s *supervised) Fence(ctx context.Context) error {
	_, err := s.fence(ctx, frame.PlainFence, nil, nil)
	return err
}

func (s *supervised) Leave(ctx context.Context) error {
	_, err := s.fence(ctx, frame.LastFence, nil, nil)
	return err
}

func (s *supervised) Modex(ctx context.Context, mine []byte, combine func([][]byte) []byte) ([]byte, error) {
	return s.fence(ctx, frame.ModexFence, mine, combine)
}

// fence waits for mpirun's answer even once the job has failed: one always comes, and a fence that
// was passed counts, though a quicker rank has failed since.
func (s *supervised) fence(ctx context.Context, kind int, mine []byte, combine func([][]byte) []byte) ([]byte, error) {
	err := s.send(frame.Arrive, kind, string(mine))
	for cancelled := ctx.Done(); err == nil; {
		select {
		case all := <-s.contributions:
			err = s.send(frame.ModexResult, 0, string(combine(all)))
		case f := <-s.fenceReplies:
			if f.Kind == frame.Release {
				return f.Data, nil
			}
			err = errors.New("mpirun has failed the job")
		case <-s.disconnected:
			err = errors.New("the connection to mpirun has ended")
		case <-cancelled:
			if cancelled = nil; s.failed.Err() == nil {
				return nil, ctx.Err()
			}
		}
	}
	if !s.closed.Load() { // The cause is recorded by another goroutine.
		select {
		case <-s.failed.Done():
		case <-ctx.Done():
		case <-time.After(orphanGrace):
		}
	}
	return nil, s.orJobFailure(err)
}
