package stress

import (
	"fmt"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/mpi"
)

// A rank's part of the window starts with words that all update, and then has a slot for each visitor.
const (
	lockedWord  = 0 // Get and Put change it, under the lock.
	firstSum    = 1 // Atomic operations change the words from here on.
	commonWords = 512
	slotWords   = 32 << 10

	visitorsPerRank = 2
	visitsPerRound  = 8
)

// A visitor is a goroutine that uses the window.
type visitor struct {
	*lane
	window *mpi.Window[int32]
	slot   int
	added  []int32 // It has added this to the common words of each rank.
}

// windows has goroutines of all ranks work on a new window, and then checks that no update was lost.
func windows(l *lane) {
	size := l.comm.Size()
	window := l.newWindow(commonWords + size*visitorsPerRank*slotWords)
	var visiting sync.WaitGroup
	visitors := make([]*visitor, visitorsPerRank)
	for i := range visitors {
		slot := commonWords + (l.comm.Rank()*visitorsPerRank+i)*slotWords
		v := &visitor{l.fork(), window, slot, make([]int32, size*commonWords)}
		visitors[i] = v
		visiting.Go(func() {
			for range visitsPerRound {
				pick(v.own, visits...)(v, v.own.IntN(size))
			}
		})
	}
	visiting.Wait()
	l.check(window.Fence())

	want, part := make([]int32, commonWords), make([]int32, commonWords)
	for _, v := range visitors {
		l.check(l.comm.ReduceScatter(mpi.Slice(part), mpi.Slice(v.added), nil, mpi.Sum))
		add(want, part)
	}
	if got := window.Local()[:commonWords]; !slices.Equal(got, want) {
		l.check(fmt.Errorf("the window holds %v, not %v", got, want))
	}
	l.check(window.Free())
}

func (l *lane) newWindow(words int) (window *mpi.Window[int32]) {
	var err error
	if l.shared.IntN(2) == 0 {
		window, err = mpi.AllocWindow[int32](l.comm, words)
	} else {
		window, err = mpi.NewWindow(l.comm, make([]int32, words))
	}
	l.check(err)
	return window
}

func add(sums, words []int32) {
	for i, word := range words {
		sums[i] += word
	}
}

var visits = []func(v *visitor, rank int){
	(*visitor).putAndGet, (*visitor).putAndGet, (*visitor).countUnderLock,
	(*visitor).accumulate, (*visitor).fetchAndAdd, (*visitor).compareAndSwap,
}

// putAndGet writes to the visitor's slot and reads it back, with a layout of its own in each place.
func (v *visitor) putAndGet(rank int) {
	const margin = 2 // Layouts that are not aligned need these spare words.
	target := v.anyLayout(v.own)
	step := max(target.extent, -target.extent)
	count := min(anyLength(v.own)/len(target.offsets), (slotWords-2*margin)*wordSize/step)
	origin := v.slot + margin - target.lb/wordSize
	if target.extent < 0 && count > 0 {
		origin += (count - 1) * step / wordSize
	}
	data := noise(v.own.Uint64(), count*len(target.offsets))
	src, dst := pick(v.own, plain, target).holding(data), pick(v.own, plain, target).buffer(len(data), nil)

	if target == plain && v.own.IntN(2) == 0 {
		v.check(v.window.Put(data, rank, origin))
	} else {
		v.check(v.window.PutView(src.Buffer, rank, origin, count, target.t))
		clear(src.memory) // It is the caller's again.
	}
	v.check(v.window.Flush(rank))
	if target == plain && v.own.IntN(2) == 0 {
		got := make([]int32, len(data))
		v.check(v.window.Get(got, rank, origin))
		v.check(v.window.Flush(rank))
		dst = plain.holding(got)
	} else {
		v.check(v.window.GetView(dst.Buffer, rank, origin, count, target.t))
		v.check(v.window.FlushAll())
	}
	v.check(dst.holds(data))
}

func (v *visitor) countUnderLock(rank int) {
	count := make([]int32, 1)
	v.check(v.window.Lock(rank))
	v.check(v.window.Get(count, rank, lockedWord))
	v.check(v.window.Flush(rank))
	count[0]++
	v.check(v.window.Put(count, rank, lockedWord))
	v.check(v.window.Unlock(rank))
	v.added[rank*commonWords+lockedWord]++
}

func (v *visitor) accumulate(rank int) {
	words := noise(v.own.Uint64(), v.own.IntN(commonWords-firstSum))
	v.check(v.window.RLock(rank))
	v.check(v.window.Accumulate(words, rank, firstSum, mpi.Sum))
	v.check(v.window.Unlock(rank))
	add(v.added[rank*commonWords+firstSum:], words)
}

func (v *visitor) fetchAndAdd(rank int) {
	word := v.own.Int32()
	_, err := v.window.FetchOp(word, rank, firstSum, mpi.Sum)
	v.check(err)
	v.added[rank*commonWords+firstSum] += word
}

func (v *visitor) compareAndSwap(rank int) {
	for guess := int32(0); ; {
		previous, err := v.window.CompareSwap(guess, guess+1, rank, firstSum)
		v.check(err)
		if previous == guess {
			break
		}
		guess = previous
	}
	v.added[rank*commonWords+firstSum]++
}
