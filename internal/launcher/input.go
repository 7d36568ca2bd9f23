package launcher

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

const (
	inputChunk = 64 << 10
	// Input is read while the quickest rank has less than inputWindow waiting for it and the slowest
	// less than inputLimit. So a rank that reads late does not hold up one that it waits for.
	inputWindow = 256 << 10
)

func (j *Job) stdinTo() []int {
	if len(j.StdinTo) == 0 {
		return []int{0}
	}
	return j.StdinTo
}

func (j *Job) readsStdin(rank int) bool {
	return j.Stdin != nil && (slices.Contains(j.stdinTo(), rank) || j.stdinTo()[0] == StdinAll)
}

// inheritable returns Stdin if a rank can read it directly. It cannot read a terminal, because its
// process group is in the background.
func (j *Job) inheritable() *os.File {
	if file, ok := j.Stdin.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice == 0 {
			return file
		}
	}
	return nil
}

// prompts tells which ranks read an input that may depend on their output: not a file, nor /dev/null.
func (j *Job) prompts() func(rank int) bool {
	if file, ok := j.Stdin.(*os.File); ok {
		info, err := file.Stat()
		if null, _ := os.Stat(os.DevNull); err != nil || info.Mode().IsRegular() || os.SameFile(info, null) {
			return nil
		}
	}
	return j.readsStdin
}

// inheritsStdin reports whether a rank gets Stdin itself, so that what it does not read stays there.
func (l *launcher) inheritsStdin(rank int, p Rank) bool {
	return slices.Equal(l.job.stdinTo(), []int{rank}) && l.hosts[p.Host].local && l.job.inheritable() != nil
}

// input paces the reading of stdin. A nil *input has no readers.
type input struct {
	unread  map[int]int // It counts the bytes that wait for each rank that still reads.
	wanted  chan struct{}
	stopped chan struct{}
	reading bool
	limit   int
	atLimit func(slowest int) // It is nil once it has been called.
}

func (l *launcher) startInput(readers []int) {
	if len(readers) == 0 {
		return
	}
	in := &input{unread: map[int]int{}, wanted: make(chan struct{}, 1), stopped: make(chan struct{})}
	in.limit = inputLimit.In(l.job.Params)
	in.atLimit = func(slowest int) {
		l.sink.Say(fmt.Sprintf("%sstdin waits for rank %d, which has %d bytes left to read, the limit of %s; "+
			"have it read or close its input, or name one rank with --stdin", l.messagePrefix(), slowest, in.unread[slowest], inputLimit.Name()))
	}
	hosts := map[*host]bool{}
	for _, number := range readers {
		in.unread[number], hosts[l.ranks[number].host] = 0, true
	}
	l.input = in
	in.pace()
	go in.read(l.job.Stdin, func(data []byte, err error) {
		l.post(func() {
			if err != nil {
				l.sink.Say(fmt.Sprintf("%scannot read stdin: %v", l.messagePrefix(), err))
			}
			for h := range hosts {
				h.orders.Put(frame.Frame{Kind: protocol.Input, Data: data})
			}
			in.sent(len(data))
		})
	})
}

// read delivers a chunk each time one is wanted, and at the end an empty one.
func (in *input) read(r io.Reader, deliver func([]byte, error)) {
	buffer := make([]byte, inputChunk)
	for in.await(r) {
		count, err := io.ReadAtLeast(r, buffer, 1)
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.EBADF) { // nohup leaves stdin unreadable.
			err = nil
		}
		if deliver(append([]byte(nil), buffer[:count]...), err); count == 0 {
			return
		}
	}
}

// await waits until r should be read. Reading a terminal from the background would stop mpirun.
func (in *input) await(r io.Reader) bool {
	select {
	case <-in.wanted:
	case <-in.stopped:
		return false
	}
	for file, ok := r.(*os.File); ok && !readyTerminal(file); {
		select {
		case <-time.After(terminalPoll):
		case <-in.stopped:
			return false
		}
	}
	return true
}

const terminalPoll = 50 * time.Millisecond

// readyTerminal reports whether f is no terminal, or one that has input for this process. It does
// not block in a read, which the shell's bg could turn into one from the background.
func readyTerminal(f *os.File) (ready bool) {
	raw, err := f.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			foreground, err := unix.IoctlGetInt(int(fd), unix.TIOCGPGRP)
			if ready = err != nil; !ready && foreground == syscall.Getpgrp() {
				count, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
				ready = count > 0
			}
		})
	}
	return ready || err != nil
}

func (in *input) sent(count int) {
	for number := range in.unread {
		in.unread[number] += count
	}
	in.reading = count == 0 // Nothing follows the end.
	in.pace()
}

// consumed notes that a rank took some bytes, or takes no more if count is negative.
func (in *input) consumed(number, count int) {
	if in == nil {
		return
	}
	if _, reads := in.unread[number]; reads && count >= 0 {
		in.unread[number] -= count
	} else {
		delete(in.unread, number)
	}
	in.pace()
}

func (in *input) pace() {
	if in.reading {
		return
	}
	least, most, slowest := inputWindow, 0, 0
	for number, unread := range in.unread {
		if least = min(least, unread); unread > most {
			most, slowest = unread, number
		}
	}
	switch {
	case least == inputWindow:
	case most < in.limit:
		in.reading = true
		in.wanted <- struct{}{}
	case least == 0 && in.atLimit != nil:
		in.atLimit(slowest)
		in.atLimit = nil
	}
}

func (in *input) stop() {
	if in != nil {
		close(in.stopped)
	}
}
