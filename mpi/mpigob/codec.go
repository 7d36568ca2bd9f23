package mpigob

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/mpi"
)

// An encoding starts with one of these. The gob stream comes next, and the tallies last.
const (
	markNil      = 'n' // It stands for a nil pointer or interface, which gob refuses.
	markValue    = 'v'
	markRepaired = 'r' // A repair follows the value.
)

// recovering turns a panic into an error, so that a collective goes on. Gob and reflection panic at some
// bad input, and so may the methods of a type that encodes itself.
func recovering(f func() error) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("%v", problem)
		}
	}()
	return f()
}

func encode[T any](v T) (data []byte, err error) {
	value := reflect.ValueOf(&v).Elem()
	if kind := value.Kind(); (kind == reflect.Pointer || kind == reflect.Interface) && value.IsNil() {
		return []byte{markNil}, nil
	}
	err = recovering(func() (err error) {
		data, err = encodeValue(value)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot encode a %T: %w", v, err)
	}
	return data, nil
}

func encodeValue(value reflect.Value) ([]byte, error) {
	tallies, repair, err := walkValue(value, false)
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer([]byte{markValue})
	encoder := gob.NewEncoder(out)
	if err = encoder.EncodeValue(value.Addr()); err == nil && repair != nil {
		out.Bytes()[0] = markRepaired
		err = encoder.Encode(repair)
	}
	return tallies.appendTo(out.Bytes()), err
}

func encodeAll[T any](values []T, ranks int) (parts [][]byte, err error) {
	if len(values) != ranks {
		return nil, fmt.Errorf("there are %d values for %d ranks", len(values), ranks)
	}
	for rank, v := range values {
		data, err := encode(v)
		if err != nil {
			return nil, fmt.Errorf("for rank %d: %w", rank, err)
		}
		parts = append(parts, data)
	}
	return parts, nil
}

func decode[T any](data []byte, from int) (v T, err error) {
	switch {
	case len(data) == 1 && data[0] == markNil:
		return v, nil
	case len(data) == 0 || data[0] != markValue && data[0] != markRepaired:
		return v, fmt.Errorf("the message of rank %d was not sent by mpigob", from)
	}
	if err := recovering(func() error { return decodeValue(data, reflect.ValueOf(&v).Elem()) }); err != nil {
		var zero T
		return zero, fmt.Errorf("cannot decode the value of rank %d as a %v: %w", from, reflect.TypeFor[T](), err)
	}
	return v, nil
}

func decodeValue(data []byte, value reflect.Value) error {
	in := bytes.NewBuffer(data[1:]) // Gob reads no more from a Buffer than it needs.
	decoder := gob.NewDecoder(in)
	if err := decoder.DecodeValue(value.Addr()); err != nil {
		return err
	}
	if data[0] == markRepaired {
		var r repair
		if err := decoder.Decode(&r); err != nil {
			return err
		}
		if err := r.apply(value); err != nil {
			return err
		}
	}
	tallies, _, err := walkValue(value, true)
	if err != nil {
		return err
	}
	return tallies.compare(in.Bytes())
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

// failure gives the error of encoding or decoding the form that mpi gives its own. It returns nil for nil.
func failure(c *mpi.Comm, call string, cause error) error {
	if cause != nil && !errors.Is(cause, mpi.ErrArg) {
		cause = fmt.Errorf("%w: %w", mpi.ErrBuffer, cause)
	}
	return (*core.Comm)(c).CallError("mpigob."+call, cause)
}
