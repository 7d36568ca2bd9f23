package mpi

import "github.com/starling-mpi/starling/datatype"

// A Buffer is memory to send or to receive into. Like a slice, it is a small value that refers to
// the memory. The zero Buffer is empty.
type Buffer = datatype.Buffer

// Slice returns the Buffer of a slice of numbers, or of arrays or structs of numbers.
func Slice[T any](s []T) Buffer { return datatype.Slice(s) }

// Ptr returns the Buffer of one variable.
func Ptr[T any](p *T) Buffer { return datatype.Ptr(p) }
