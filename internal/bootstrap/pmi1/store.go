package pmi1

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/bootstrap"
)

// pieceSize bytes take 640 in base64, which leaves room for the count in a PMI value.
const pieceSize = 480

// A Store is a bootstrap.Exchange but for Modex. It carries values that PMI could not.
type Store struct {
	client *Client
	rank   int
	hooks  *bootstrap.Hooks
	keys   bootstrap.Keys
}

// NewStore returns a rank's Store. Once hooks know of a failure, that is the error of its calls.
func NewStore(client *Client, rank int, hooks *bootstrap.Hooks) *Store {
	return &Store{client: client, rank: rank, hooks: hooks}
}

func pieceKey(rank int, key string, piece int) string {
	return strconv.Itoa(rank) + "-" + key + "-" + strconv.Itoa(piece)
}

// Put stores a value in pieces. Each says how many follow it, so none is empty, which Hydra forbids.
func (s *Store) Put(key string, value []byte) error {
	if err := s.keys.Add(key); err != nil {
		return err
	}
	last := max(len(value)-1, 0) / pieceSize
	for i := range last + 1 {
		piece := value[i*pieceSize : min(len(value), (i+1)*pieceSize)]
		text := strconv.Itoa(last-i) + ":" + base64.RawStdEncoding.EncodeToString(piece)
		if err := s.client.Put(pieceKey(s.rank, key, i), text); err != nil {
			return err
		}
	}
	return nil
}

// Get joins the pieces.
func (s *Store) Get(rank int, key string) ([]byte, error) {
	var value []byte
	for i := 0; ; i++ {
		text, err := s.client.Get(pieceKey(rank, key, i))
		if errors.Is(err, bootstrap.ErrNoKey) {
			return nil, bootstrap.NoKey(rank, key)
		} else if err != nil {
			return nil, s.hooks.OrFailure(err)
		}
		following, piece, ok := strings.Cut(text, ":")
		if value, err = base64.RawStdEncoding.AppendDecode(value, []byte(piece)); err != nil || !ok {
			return nil, fmt.Errorf("the launcher damaged %q of rank %d", key, rank)
		}
		if following == "0" {
			return value, nil
		}
	}
}

// Fence is PMI's barrier.
func (s *Store) Fence(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.hooks.Failed, cancel)()
	return s.hooks.OrFailure(s.client.Barrier(ctx))
}
