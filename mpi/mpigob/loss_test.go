package mpigob_test

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
)

type (
	box[T any] struct {
		Name string
		In   T
	}
	secretive struct {
		Name   string
		hidden int
		cache  []int
		scale  float64
	}
	secretKey struct{ Shown, hidden int }
	inner     struct{ Promoted int }
	embeds    struct {
		inner
		Name string
	}
	stamped struct {
		time.Time
		Note string
	}
	// A sealed embeds an encoder, but has its own.
	sealed[T any] struct {
		time.Time
		text string
	}
	// A shadowed is encoded by its Time, which is shallower than the one in Stamp.
	shadowed struct {
		Stamp
		time.Time
	}
	Stamp   struct{ time.Time }
	guarded struct {
		mu    sync.Mutex
		table sync.RWMutex
		N     int
	}
	decodeOnly struct{ text string }
	touchy     struct{ Panics bool }
	list       struct{ Next *list }
	registered struct{ Rate *float64 }
	unknown    struct{ N int }
)

func (s sealed[T]) GobEncode() ([]byte, error) { return []byte(s.text), nil }

func (s *sealed[T]) GobDecode(data []byte) error {
	s.text = string(data)
	return nil
}

func (d *decodeOnly) GobDecode(data []byte) error {
	d.text = string(data)
	return nil
}

func (t touchy) MarshalBinary() ([]byte, error) { return fmt.Append(nil, t.Panics), nil }

func (*touchy) UnmarshalBinary(data []byte) error {
	if string(data) == "true" {
		panic("touched")
	}
	return nil
}

func init() { gob.Register(registered{}) }

var minusZero = math.Copysign(0, -1)

func in[T any](v T) box[T] { return box[T]{"box", v} }

// convert sends a value to this rank, and receives it as an R.
func convert[R, T any](c *mpi.Comm, v T) (R, error) {
	sent := make(chan error, 1)
	go func() {
		err := mpigob.Send(c, v, 0, 0)
		if err != nil {
			err = errors.Join(err, c.Send(mpi.Buffer{}, 0, 0))
		}
		sent <- err
	}()
	got, _, err := mpigob.Recv[R](c, 0, 0)
	return got, errors.Join(<-sent, err)
}

func whole[T any](t *testing.T, c *mpi.Comm, v T) T {
	t.Helper()
	got, err := convert[T](c, v)
	require.NoError(t, err)
	require.True(t, reflect.DeepEqual(v, got), "%#v arrived as %#v", v, got)
	return got
}

func refused[T any](t *testing.T, c *mpi.Comm, v T, want string) {
	t.Helper()
	err := mpigob.Send(c, v, 0, 0)
	require.ErrorIs(t, err, mpi.ErrBuffer)
	require.ErrorContains(t, err, want)
}

func chain(n int) (l *list) {
	for range n {
		l = &list{l}
	}
	return l
}

func TestValuesArriveWhole(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		whole(t, c, in(new(0)))
		whole(t, c, in(new(new(""))))
		whole(t, c, in((*int)(nil)))
		whole(t, c, in(new([]int(nil))))
		whole(t, c, in(new([]int{})))
		whole(t, c, in(new(map[int]int(nil))))
		whole(t, c, in(new(any(nil))))
		whole(t, c, in(new([2]int{})))
		whole(t, c, in(&inner{}))
		whole(t, c, in(new(time.Time{})))
		whole(t, c, []byte{})
		whole(t, c, map[int]int(nil))
		whole(t, c, in([][]int{nil, {}, {0}}))
		whole(t, c, in([]map[int]int{nil, {}}))
		whole(t, c, in(map[int]int{}))
		whole(t, c, [2]box[*bool]{1: in(new(false))})
		whole(t, c, map[string]*box[*int]{"": new(in(new(0))), "b": new(in(new(1)))})
		whole(t, c, map[any]registered{1: {new(0.0)}, "1": {}})
		whole(t, c, map[inner][]int{{1}: {}, {}: nil})
		whole(t, c, []any{nil, 0, registered{new(0.0)}, []string{}})
		whole(t, c, secretive{Name: "zero otherwise"})
		whole(t, c, in((func())(nil)))
		whole(t, c, in(time.Unix(5, 6).UTC()))
		whole(t, c, in(big.NewInt(-7)))
		whole(t, c, stamped{Time: time.Unix(5, 6).UTC()})
		whole(t, c, in(sealed[int]{text: "kept"}))
		whole(t, c, shadowed{Time: time.Unix(5, 6).UTC()})
		whole(t, c, chain(5000))
		shared := &inner{1}
		whole(t, c, []*inner{shared, shared})

		require.True(t, math.Signbit(whole(t, c, in(minusZero)).In))
		require.True(t, math.Signbit(float64(*whole(t, c, in(new(float32(minusZero)))).In)))
		require.True(t, math.Signbit(whole(t, c, []float64{minusZero})[0]))
		z := whole(t, c, map[int]box[complex128]{3: in(complex(0, minusZero))})[3].In
		require.Equal(t, []bool{false, true}, []bool{math.Signbit(real(z)), math.Signbit(imag(z))})

		nan, err := convert[box[float32]](c, in(float32(math.NaN())))
		require.NoError(t, err)
		require.True(t, math.IsNaN(float64(nan.In)))
		_, err = convert[secretive](c, secretive{cache: []int{}})
		require.NoError(t, err)
		_, err = convert[map[*int][]int](c, map[*int][]int{new(1): {}})
		require.NoError(t, err)
	})
}

func TestSenderMayHoldTheValuesLocks(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		v := &guarded{N: 7}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.table.RLock()
		defer v.table.RUnlock()
		got, err := convert[*guarded](c, v)
		require.NoError(t, err)
		require.Equal(t, &guarded{N: 7}, got)
	})
}

func TestLossesNameTheField(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		refused(t, c, secretive{hidden: 1}, "v.hidden is set but unexported")
		refused(t, c, secretive{scale: minusZero}, "v.scale is set")
		refused(t, c, in(map[string][]*secretive{"k": {{}, {cache: []int{0}}}}), `v.In["k"][1].cache is set`)
		refused(t, c, [1]any{secretive{hidden: 1}}, "v[0].hidden is set")
		refused(t, c, map[secretKey]int{{hidden: 1}: 1}, "v[key].hidden is set")
		refused(t, c, embeds{inner: inner{1}}, "v.inner is set")
		refused(t, c, in(stamped{Note: "lost"}), "v.In.Note would be dropped")
		refused(t, c, struct{ *stamped }{&stamped{Note: "lost"}}, "v.stamped.Note would be dropped")
		refused(t, c, shadowed{Stamp: Stamp{time.Unix(5, 6)}}, "v.Stamp would be dropped")
		refused(t, c, in(func() {}), "v.In is a func()")
		refused(t, c, in(new(make(chan int))), "v.In is a chan int")
		refused(t, c, in([]*int{nil}), "v.In[0] is a nil pointer")
		refused(t, c, in(any((*inner)(nil))), "v.In is a nil pointer")
		refused(t, c, in(new((*int)(nil))), "v.In points to a nil pointer")
		refused(t, c, in(any(unknown{})), "v.In holds a mpigob_test.unknown: gob: type not registered")
		refused(t, c, in(any(&registered{})), "would arrive as a mpigob_test.registered")
		refused(t, c, in(any(new(1))), "v.In holds a *int, which would arrive as a int")
		refused(t, c, map[box[float64]]int{in(minusZero): 1}, "v[key].In is -0")
		refused(t, c, map[float64]registered{math.NaN(): {new(0.0)}}, "v[...].Rate is -0 or points to a zero")

		ring, slice, table := chain(2), []any{nil}, map[int]any{}
		ring.Next.Next, slice[0], table[4] = ring, slice, table
		refused(t, c, ring, "v.Next.Next leads back")
		refused(t, c, slice, "v[0] leads back")
		refused(t, c, table, "v[4] leads back")
	})
}

func TestAnotherTypeReceives(t *testing.T) {
	type narrow struct {
		Name *string
		Rate float32
		inner
	}
	type wide struct {
		Name            string
		Rate            float64
		Promoted, Extra int
		Empty           []int
	}
	testfabric.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		got, err := convert[narrow](c, wide{"a", 0.5, 3, 0, []int{}})
		require.NoError(t, err)
		require.Equal(t, narrow{new("a"), 0.5, inner{3}}, got)
		_, err = convert[[]narrow](c, []wide{{}, {Extra: 1}})
		require.ErrorContains(t, err, "the field Extra was set")
		_, err = convert[narrow](c, wide{Rate: 0.1})
		require.ErrorContains(t, err, "the field Rate would be rounded")
		_, err = convert[[]float32](c, []float64{1 + 0x1p-30, 2 - 0x1p-30})
		require.ErrorContains(t, err, "the value would be rounded", "one down, and the other up by as much")
		_, err = convert[narrow](c, in(new(0)))
		require.ErrorContains(t, err, "v.In was set")

		pointers, err := convert[[]*int](c, []int{0})
		require.NoError(t, err)
		require.Equal(t, []*int{new(0)}, pointers)
		decoded, err := convert[decodeOnly](c, sealed[int]{text: "kept"})
		require.NoError(t, err)
		require.Equal(t, "kept", decoded.text)
	})
}

func TestCollectivesFailOnAllRanks(t *testing.T) {
	testfabric.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		unsendable := []secretive{{}, {}, {hidden: 1}}
		unreadable := []touchy{{}, {}, {Panics: true}}
		for want, errs := range []struct {
			text string
			errs []error
		}{{"v.hidden", collectiveErrors(c, unsendable)}, {"touched", collectiveErrors(c, unreadable)}} {
			for call, err := range errs.errs {
				require.ErrorIs(t, err, mpi.ErrBuffer, "case %d, call %d", want, call)
				require.ErrorContains(t, err, errs.text)
			}
		}
	})
}

// collectiveErrors makes each call with values of which only the last is bad.
func collectiveErrors[T any](c *mpi.Comm, values []T) []error {
	mine := values[c.Rank()]
	return []error{
		errorOf(mpigob.Bcast(c, mine, 2)), errorOf(mpigob.Gather(c, mine, 0)), errorOf(mpigob.Allgather(c, mine)), errorOf(mpigob.Scatter(c, values, 0)),
	}
}

func TestForeignSizesAreNotTrusted(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, size := range []int{-1, 5, 1 << 60} {
			record := binary.NativeEndian.AppendUint64(make([]byte, 9), uint64(size)) // It has the form of an agreement's.
			for _, call := range []func(*mpi.Comm) error{
				func(c *mpi.Comm) error { return errorOf(mpigob.Bcast(c, "", 0)) },
				func(c *mpi.Comm) error { return errorOf(mpigob.Scatter[string](c, nil, 0)) },
				func(c *mpi.Comm) error { return errorOf(mpigob.Gather(c, "", 1)) },
				func(c *mpi.Comm) error { return errorOf(mpigob.Allgather(c, "")) },
			} {
				if world.Rank() == 0 {
					call = func(c *mpi.Comm) error { return c.Allgather(mpi.Slice(make([]byte, 2*len(record))), mpi.Slice(record)) }
				}
				c, err := world.Dup()
				require.NoError(t, err)
				require.ErrorIs(t, call(c), mpi.ErrMismatch)
			}
		}
	})
}

func TestRanksThatDifferAboutTheRootAllFail(t *testing.T) {
	testfabric.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		for _, other := range []int{1, 9} {
			root := c.Rank() % 2 * other
			for _, err := range []error{
				errorOf(mpigob.Bcast(c, "", root)), errorOf(mpigob.Gather(c, "", root)), errorOf(mpigob.Scatter(c, make([]int, 4), root)),
			} {
				require.ErrorIs(t, err, mpi.ErrMismatch)
				require.Regexp(t, fmt.Sprintf(`rank 0 calls mpigob.\w+ with root 0, but rank 1 calls mpigob.\w+ with root %d$`, other), err)
			}
		}
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestDeepValuesDoNotOverflowTheStack(t *testing.T) {
	if !testenv.Long() {
		t.Skip("it takes much memory; set STARLING_TEST_LONG")
	}
	testfabric.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		_, err := convert[*list](c, chain(199_000))
		require.NoError(t, err)
		refused(t, c, chain(5_000_000), ".Next(...).Next")
	})
}
