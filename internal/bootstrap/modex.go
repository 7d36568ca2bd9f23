package bootstrap

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// fenceCost is about how many look-ups take as long as one more fence.
const fenceCost = 64

// ModexByKeys is Modex for a launcher that has only Put, Fence and Get. nodeOf gives the node on which the
// launcher has placed a rank, or 0 if it does not tell.
//
// Where that saves round trips, the first rank of each node reads that node's values and passes them on as one,
// compressed. Rank 0 still sees them all, since the launcher knows nothing of the containers and quotas in which
// wrappers put the ranks.
func ModexByKeys(ctx context.Context, c Conn, nodeOf func(rank int) int, topic string, mine []byte, combine func([][]byte) []byte) ([]byte, error) {
	m := modex{c, topic}
	if err := c.Put(topic+".mine", mine); err != nil {
		return nil, fmt.Errorf("cannot give this rank's %s to the launcher: %w", topic, err)
	}
	if err := c.Fence(ctx); err != nil {
		return nil, err
	}
	all, err := m.gather(ctx, nodeOf)
	if err != nil {
		return nil, err
	}
	if c.Rank() != 0 {
		if err := c.Fence(ctx); err != nil {
			return nil, err
		}
		return m.lookUp(0, ".all")
	}
	result := combine(all)
	if err := c.Put(topic+".all", result); err != nil {
		return nil, fmt.Errorf("cannot give the job's %s to the launcher: %w", topic, err)
	}
	return result, c.Fence(ctx)
}

type modex struct {
	Conn
	topic string
}

// lookUp returns nothing for a key that the rank has not put.
func (m modex) lookUp(rank int, suffix string) ([]byte, error) {
	value, err := m.Get(rank, m.topic+suffix)
	if err != nil && !errors.Is(err, ErrNoKey) {
		return nil, fmt.Errorf("cannot get the %s of rank %d from the launcher: %w", m.topic, rank, err)
	}
	return value, nil
}

// gather returns each rank's value, on rank 0.
func (m modex) gather(ctx context.Context, nodeOf func(rank int) int) (all [][]byte, err error) {
	nodes, largest := map[int][]int{}, 0
	for rank := range m.Size() {
		node := nodeOf(rank)
		nodes[node] = append(nodes[node], rank)
		largest = max(largest, len(nodes[node]))
	}
	if m.Rank() == 0 {
		all = make([][]byte, m.Size())
	}
	if m.Size() <= largest+len(nodes)+fenceCost {
		for rank := 0; rank < len(all) && err == nil; rank++ {
			all[rank], err = m.lookUp(rank, ".mine")
		}
		return all, err
	}
	if here := nodes[nodeOf(m.Rank())]; here[0] == m.Rank() {
		err = m.putNode(here)
	}
	if err == nil {
		err = m.Fence(ctx)
	}
	for _, ranks := range nodes {
		if err == nil && m.Rank() == 0 {
			err = m.getNode(ranks, all)
		}
	}
	return all, err
}

func (m modex) putNode(ranks []int) error {
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.DefaultCompression) // The level is valid, and a buffer takes any write.
	for _, rank := range ranks {
		value, err := m.lookUp(rank, ".mine")
		if err != nil {
			return err
		}
		_ = frame.Write(packer, frame.Frame{Kind: frame.Contribution, Data: value})
	}
	_ = packer.Close()
	return m.Put(m.topic+".node", packed.Bytes())
}

func (m modex) getNode(ranks []int, all [][]byte) error {
	packed, err := m.lookUp(ranks[0], ".node")
	if len(packed) == 0 {
		return err
	}
	frames := flate.NewReader(bytes.NewReader(packed))
	for _, rank := range ranks {
		f, err := frame.Read(frames)
		if err != nil {
			return fmt.Errorf("the launcher damaged the %s of rank %d: %w", m.topic, rank, err)
		}
		all[rank] = f.Data
	}
	return nil
}
