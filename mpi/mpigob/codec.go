package mpigob

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"reflect"

	"github.com/starling-mpi/starling/internal/blame"
	"github.com/starling-mpi/starling/mpi"
)

// An encoding starts with one of these. An empty one stands for a value that could not be encoded,
// so that a collective can still run its course.
const (
	markNil   = 'n' // a nil pointer or interface, which gob refuses
	markValue = 'v'
)

func encode[T any](v T) (data []byte, err error) {
	value := reflect.ValueOf(&v).Elem()
	if kind := value.Kind(); (kind == reflect.Pointer || kind == reflect.Interface) && value.IsNil() {
		return []byte{markNil}, nil
	}
	defer func() {
		if problem := recover(); problem != nil { // gob's answer to some nil pointers further in
			data, err = nil, fmt.Errorf("cannot encode a %T: %v", v, problem)
		}
	}()
	out := bytes.NewBuffer([]byte{markValue})
	if err := gob.NewEncoder(out).Encode(&v); err != nil {
		return nil, fmt.Errorf("cannot encode a %T: %w", v, err)
	}
	return out.Bytes(), nil
}

func decode[T any](data []byte, from int) (v T, err error) {
	switch {
	case len(data) == 0:
		return v, fmt.Errorf("rank %d sent no value: it could not encode one, or did not use mpigob", from)
	case len(data) == 1 && data[0] == markNil:
		return v, nil
	case data[0] != markValue:
		return v, fmt.Errorf("the message of rank %d was not sent by mpigob", from)
	}
	if err := gob.NewDecoder(bytes.NewReader(data[1:])).Decode(&v); err != nil {
		var zero T
		return zero, fmt.Errorf("cannot decode the value of rank %d as a %v: %w", from, reflect.TypeFor[T](), err)
	}
	return v, nil
}

func decodeAll[T any](parts [][]byte) (values []T, err error) {
	for rank, data := range parts {
		v, err := decode[T](data, rank)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

// failure gives an error the form that mpi gives its own. It returns nil for nil.
func failure[H interface {
	*mpi.Comm | *mpi.Message
	blame.Holder
}](on H, call string, cause error) error {
	if cause == nil {
		return nil
	}
	call, cause = "mpigob."+call, fmt.Errorf("%w: %w", mpi.ErrBuffer, cause)
	if on != nil {
		if err := blame.Error(on, call, cause); err != nil {
			return err
		}
	}
	return &mpi.Error{Call: call, Rank: mpi.Undefined, Peer: mpi.Undefined, Err: cause}
}
