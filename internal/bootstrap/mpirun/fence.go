package mpirun

import (
	"context"
	"errors"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

func (c *conn) Fence(ctx context.Context) error {
	_, err := c.fence(ctx, frame.PlainFence, nil, nil)
	return err
}

func (c *conn) Leave(ctx context.Context) error {
	_, err := c.fence(ctx, frame.LastFence, nil, nil)
	return err
}

func (c *conn) MayLeaveFirst() bool { return true }

func (c *conn) Modex(ctx context.Context, _ string, mine []byte, combine func([][]byte) []byte) ([]byte, error) {
	return c.fence(ctx, frame.ModexFence, mine, combine)
}

// fence waits for mpirun's answer even once the job has failed: one always comes, and a fence that
// was passed counts, though a quicker rank has failed since.
func (c *conn) fence(ctx context.Context, kind int, mine []byte, combine func([][]byte) []byte) ([]byte, error) {
	err := c.send(frame.Arrive, kind, string(mine))
	for cancelled := ctx.Done(); err == nil; {
		select {
		case all := <-c.contributions:
			err = c.send(frame.ModexResult, 0, string(combine(all)))
		case f := <-c.fenceReplies:
			if f.Kind == frame.Release {
				return f.Data, nil
			}
			err = errors.New("mpirun has failed the job")
		case <-c.disconnected:
			err = errors.New("the connection to mpirun has ended")
		case <-cancelled:
			if cancelled = nil; c.Failed.Err() == nil {
				return nil, ctx.Err()
			}
		}
	}
	if !c.closed.Load() { // The cause is recorded by another goroutine.
		select {
		case <-c.Failed.Done():
		case <-ctx.Done():
		case <-time.After(orphanGrace):
		}
	}
	return nil, c.OrFailure(err)
}
