package main

import "github.com/starling-mpi/starling/mpi"

// The workloads that look for a message before they receive it.

const (
	requestBytes = 8
	taskTag      = 1
	unusedTag    = 99
)

// taskFarm has each worker ask rank 0 for a task of n bytes, whose size it learns by a probe.
func taskFarm(b *bench) round {
	request, work := buffer[byte](requestBytes), buffer[byte](b.n)
	if b.rank == 0 {
		return func() (int, error) { return 1, b.serveTasks(request, work) }
	}
	return func() (int, error) { return 1, b.fetchTask(request, work) }
}

func (b *bench) serveTasks(request, work []byte) error {
	for range b.Size() - 1 {
		status, err := b.Recv(mpi.Slice(request), mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		if err := b.Send(mpi.Slice(work), status.Source, taskTag); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) fetchTask(request, work []byte) error {
	if err := b.Send(mpi.Slice(request), 0, b.rank); err != nil {
		return err
	}
	status, err := b.Probe(b.ctx, 0, mpi.AnyTag)
	if err != nil {
		return err
	}
	_, err = b.Recv(mpi.Slice(work[:status.Bytes]), 0, taskTag)
	return err
}

func iprobe(b *bench) round {
	return func() (int, error) {
		_, _, err := b.Iprobe(mpi.AnySource, unusedTag)
		return 1, err
	}
}
