package stress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/starling-mpi/starling/mpi"
)

// An inbox receives a round's messages in a random order and manner, and knows which of them MPI's
// rules allow each receive to match.
type inbox struct {
	*lane
	comm     *mpi.Comm
	expected [][]message // They are listed by source, in the order sent.
}

var manners = []func(in *inbox, from, tag int){
	(*inbox).recv, (*inbox).recv, (*inbox).irecv, (*inbox).cancel, (*inbox).probe, (*inbox).mprobe,
	(*inbox).truncate, (*inbox).postAll,
}

func (in *inbox) receiveAll() {
	for due := in.due(); len(due) > 0; due = in.due() {
		m := pick(in.own, due...)
		pick(in.own, manners...)(in, pick(in.own, m.from, m.from, mpi.AnySource), in.tagFor(m))
	}
}

// due returns the messages that will come without another being received first.
func (in *inbox) due() (due []message) {
	for _, messages := range in.expected {
		if i := slices.IndexFunc(messages, func(m message) bool { return m.waits }); i >= 0 {
			messages = messages[:i+1]
		}
		due = append(due, messages...)
	}
	return due
}

func (in *inbox) tagFor(m message) int {
	if in.comm == in.world {
		return m.tag
	}
	return pick(in.own, m.tag, m.tag, mpi.AnyTag)
}

// oldest returns the index of a source's first message that matches a tag, or -1.
func (in *inbox) oldest(from, tag int) int {
	return slices.IndexFunc(in.expected[from], func(m message) bool { return tag == mpi.AnyTag || tag == m.tag })
}

// room returns a buffer for any message that a receive may match.
func (in *inbox) room(from, tag int) buffer {
	words := 0
	for source, messages := range in.expected {
		if i := in.oldest(source, tag); i >= 0 && (from == mpi.AnySource || from == source) {
			words = max(words, messages[i].words)
		}
	}
	return in.anyLayout(in.own).buffer(words, nil)
}

// take crosses off the one message that a receive can have matched, given the source that it reports.
func (in *inbox) take(status mpi.Status, from, tag int) message {
	source := status.Source
	if source < 0 || source >= len(in.expected) || from != mpi.AnySource && from != source || in.oldest(source, tag) < 0 {
		in.check(fmt.Errorf("a receive from %d with tag %d has matched %+v", from, tag, status))
	}
	i := in.oldest(source, tag)
	m := in.expected[source][i]
	in.expected[source] = slices.Delete(in.expected[source], i, i+1)
	return m
}

func (in *inbox) verify(m message, status mpi.Status, dst buffer) {
	if status.Source != m.from || status.Tag != m.tag || status.Bytes != m.words*wordSize {
		in.check(fmt.Errorf("expected %d words from %d with tag %d, but got %+v", m.words, m.from, m.tag, status))
	}
	in.check(dst.holds(m.data()))
}

func (in *inbox) recv(from, tag int) {
	dst := in.room(from, tag)
	status, err := in.comm.Recv(dst.Buffer, from, tag)
	in.check(err)
	in.verify(in.take(status, from, tag), status, dst)
}

func (in *inbox) irecv(from, tag int) {
	dst := in.room(from, tag)
	status := in.finish(in.comm.Irecv(dst.Buffer, from, tag))
	in.verify(in.take(status, from, tag), status, dst)
}

// finish waits in one of the ways that there are.
func (l *lane) finish(r mpi.Request) mpi.Status {
	switch l.own.IntN(4) {
	case 0:
		<-r.Done()
	case 1:
		for done := false; !done; {
			done = r.Test()
		}
	}
	status, err := r.Wait()
	l.check(err)
	return status
}

// cancel races a withdrawal against the message.
func (in *inbox) cancel(from, tag int) {
	dst := in.room(from, tag)
	r := in.comm.Irecv(dst.Buffer, from, tag)
	r.Test()
	if !r.Cancel() {
		status := in.finish(r)
		in.verify(in.take(status, from, tag), status, dst)
		return
	}
	if _, err := r.Wait(); !errors.Is(err, mpi.ErrCanceled) {
		in.check(cmp.Or(err, errors.New("a receive was withdrawn, but Wait does not say so")))
	}
	in.check(dst.holds(nil))
}

func (in *inbox) probe(from, tag int) {
	status, found, err := in.comm.Iprobe(from, tag)
	if err == nil && !found {
		status, err = in.comm.Probe(context.Background(), from, tag)
	}
	in.check(err)
	m := in.take(status, from, tag)
	dst := in.anyLayout(in.own).buffer(status.Bytes/wordSize, nil)
	status, err = in.comm.Recv(dst.Buffer, status.Source, status.Tag)
	in.check(err)
	in.verify(m, status, dst)
}

// mprobe races a deadline against the message.
func (in *inbox) mprobe(from, tag int) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(in.own.IntN(500))*time.Microsecond)
	defer cancel()
	claimed, err := in.comm.Mprobe(ctx, from, tag)
	if errors.Is(err, context.DeadlineExceeded) {
		return
	}
	in.check(err)
	dst := in.anyLayout(in.own).buffer(claimed.Bytes/wordSize, nil)
	in.verify(in.take(claimed.Status, from, tag), in.finish(claimed.Irecv(dst.Buffer)), dst)
}

// truncate gives a message half the room that it needs.
func (in *inbox) truncate(from, tag int) {
	if from == mpi.AnySource {
		return
	}
	words := in.expected[from][in.oldest(from, tag)].words
	if words == 0 {
		return
	}
	dst := plain.buffer(words/2, nil)
	status, err := in.comm.Recv(dst.Buffer, from, tag)
	if !errors.Is(err, mpi.ErrTruncated) {
		in.check(cmp.Or(err, fmt.Errorf("%d words in room for half are not truncated", words)))
	}
	in.take(status, from, tag)
	undefined, _ := dst.Bytes()
	clear(undefined)
	in.check(dst.holds(make([]int32, words/2)))
}

// postAll posts a receive for each message that a source has left, and takes them as they complete.
func (in *inbox) postAll(from, _ int) {
	if from == mpi.AnySource {
		return
	}
	messages := in.expected[from]
	in.expected[from] = nil
	buffers, requests := make([]buffer, len(messages)), make([]mpi.Request, len(messages))
	for i, m := range messages {
		buffers[i] = in.anyLayout(in.own).buffer(m.words, nil)
		requests[i] = in.comm.Irecv(buffers[i].Buffer, from, in.tagFor(m))
	}
	for range messages {
		i, status, err := mpi.WaitAny(requests...)
		in.check(err)
		in.verify(messages[i], status, buffers[i])
	}
}
