package bootstrap

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/bootstrap/pmi"
)

const (
	maxKey    = 40
	pieceSize = 480 // These bytes take 640 in base64, which leaves room for the count in a PMI value.
)

// A process is a rank that a launcher started: the part of a Conn that needs only PMI.
type process struct {
	*hooks
	locality
	rank, size int
	client     *pmi.Client
	keys       seenSet
}

func (p *process) Rank() int { return p.rank }
func (p *process) Size() int { return p.size }

func checkKey(key string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
	if key == "" || len(key) > maxKey || strings.Trim(key, allowed) != "" {
		return fmt.Errorf("the key %q is not 1 to %d letters, digits, dots and underscores", key, maxKey)
	}
	return nil
}

func putTwice(key string) error { return fmt.Errorf("the key %q was put before", key) }

func noKey(rank int, key string) error { return fmt.Errorf("%w: %q of rank %d", ErrNoKey, key, rank) }

func pieceKey(rank int, key string, piece int) string {
	return strconv.Itoa(rank) + "-" + key + "-" + strconv.Itoa(piece)
}

func (p *process) Put(key string, value []byte) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if !p.keys.first(key) {
		return putTwice(key)
	}
	return p.put(key, value)
}

// put stores a value in pieces. Each says how many follow it, so none is empty, which Hydra forbids.
func (p *process) put(key string, value []byte) error {
	last := max(len(value)-1, 0) / pieceSize
	for i := range last + 1 {
		piece := value[i*pieceSize : min(len(value), (i+1)*pieceSize)]
		text := strconv.Itoa(last-i) + ":" + base64.RawStdEncoding.EncodeToString(piece)
		if err := p.client.Put(pieceKey(p.rank, key, i), text); err != nil {
			return err
		}
	}
	return nil
}

func (p *process) Get(rank int, key string) ([]byte, error) {
	var value []byte
	for i := 0; ; i++ {
		text, err := p.client.Get(pieceKey(rank, key, i))
		if errors.Is(err, pmi.ErrNoKey) {
			return nil, noKey(rank, key)
		} else if err != nil {
			return nil, p.orJobFailure(err)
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

// orJobFailure replaces an error with the job's failure, if one is known.
func (p *process) orJobFailure(err error) error {
	if err != nil && p.failed.Err() != nil {
		return context.Cause(p.failed)
	}
	return err
}
