package shmem

import (
	"fmt"
	"sync"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/mpi"
)

// PutStrided is a Put of src[i] to a PE's element index+i*stride. The stride is at least 1, and the
// elements in between are left alone.
func (s Sym[T]) PutStrided(src []T, pe, index, stride int) error {
	layout, err := s.strided(index, stride, len(src))
	if layout != nil {
		err = s.block.window.PutView(mpi.Slice(cast.Bytes(src)), pe, s.at(index), len(src), layout)
	} else if err == nil {
		err = s.put(src, pe, index)
	}
	return s.fail("PutStrided", pe, err)
}

// GetStrided is the reverse of PutStrided, and returns when dst is filled.
func (s Sym[T]) GetStrided(dst []T, pe, index, stride int) error {
	layout, err := s.strided(index, stride, len(dst))
	if layout != nil {
		err = s.block.window.GetView(mpi.Slice(cast.Bytes(dst)), pe, s.at(index), len(dst), layout)
	} else if err == nil {
		err = s.get(dst, pe, index)
	}
	if err == nil {
		err = s.block.awaitGets(pe)
	}
	return s.fail("GetStrided", pe, err)
}

// strided checks an access, and returns the layout of one of its n elements, or nil if they have no gaps.
func (s Sym[T]) strided(index, stride, n int) (*datatype.Type, error) {
	switch err := s.check(0, 0); {
	case err != nil:
		return nil, err
	case stride < 1:
		return nil, fmt.Errorf("%w: the stride, %d, is less than 1", mpi.ErrArg, stride)
	case stride == 1 || n <= 1:
		return nil, nil
	case !strideFits(index, stride, n, s.length):
		return nil, fmt.Errorf("%w: %d elements from index %d with stride %d lie outside a Sym of %d", mpi.ErrBuffer, n, index, stride, s.length)
	}
	return s.block.strides.layout(cast.SizeOf[T](), stride), nil
}

// strides keeps the layouts in use, so that each is built once, and sent to each PE once.
type strides struct {
	mu      sync.Mutex
	layouts map[[2]int]*datatype.Type
}

const maxLayouts = 256

func (s *strides) layout(size, stride int) *datatype.Type {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]int{size, stride}
	layout := s.layouts[key]
	if layout == nil {
		if s.layouts == nil || len(s.layouts) == maxLayouts {
			s.layouts = map[[2]int]*datatype.Type{}
		}
		layout = datatype.Resized(0, stride*size, datatype.Contiguous(size, datatype.Of[byte]()))
		s.layouts[key] = layout
	}
	return layout
}
