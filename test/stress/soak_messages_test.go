package stress

import (
	"cmp"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/mpi"
)

const (
	tagsPerLane = 3
	maxMessages = 8 // So many go from one rank to another in a round.
)

// A message is what both ends know of it beforehand.
type message struct {
	from, tag   int
	key         uint64
	words       int
	layout      *layout // It is the sender's.
	sync, waits bool    // With waits, the later messages may leave only once this one has been received.
}

func (m message) data() []int32 { return noise(m.key, m.words) }

func messagesOnOwnComm(l *lane) { l.exchange(l.comm) }

// messagesOnWorld shares its communicator with other lanes, each of which has its own tags.
func messagesOnWorld(l *lane) { l.exchange(l.world) }

func messagesOnNewComm(l *lane) {
	comm := l.derive()
	l.exchange(comm)
	l.check(comm.Free())
}

// derive returns a duplicate of the lane's communicator, or a part of it in a new order.
func (l *lane) derive() (comm *mpi.Comm) {
	var err error
	if l.shared.IntN(2) == 0 {
		comm, err = l.comm.Dup()
	} else {
		comm, err = l.comm.Split(l.own.IntN(2), l.own.Int())
	}
	l.check(err)
	return comm
}

// exchange has every rank send to every rank, itself included, from a goroutine for each.
func (l *lane) exchange(comm *mpi.Comm) {
	var senders sync.WaitGroup
	defer senders.Wait()
	in := inbox{lane: l.fork(), comm: comm, expected: make([][]message, comm.Size())}
	for from := range l.world.Size() { // With comm's size, ranks would draw different amounts.
		for to := range l.world.Size() {
			messages := l.plan(from)
			if to == comm.Rank() && from < comm.Size() {
				in.expected[from] = slices.Clone(messages)
			}
			if from == comm.Rank() && to < comm.Size() {
				senders.Go(func() { l.check(send(comm, messages, to)) })
			}
		}
	}
	in.receiveAll()
}

func (l *lane) plan(from int) []message {
	random := l.shared
	messages := make([]message, random.IntN(maxMessages+1))
	for i := range messages {
		layout := l.anyLayout(random)
		messages[i] = message{
			from: from, tag: l.number*tagsPerLane + random.IntN(tagsPerLane),
			key: random.Uint64(), words: layout.roundUp(anyLength(random)), layout: layout,
			sync: random.IntN(4) == 0, waits: random.IntN(3) == 0,
		}
	}
	return messages
}

func send(comm *mpi.Comm, messages []message, to int) (err error) {
	var requests []mpi.Request
	for _, m := range messages {
		src := m.layout.holding(m.data())
		switch {
		case m.waits && m.sync:
			err = cmp.Or(err, comm.Ssend(src.Buffer, to, m.tag))
		case m.waits:
			err = cmp.Or(err, comm.Send(src.Buffer, to, m.tag))
		case m.sync:
			requests = append(requests, comm.Issend(src.Buffer, to, m.tag))
		default:
			requests = append(requests, comm.Isend(src.Buffer, to, m.tag))
		}
		if m.waits {
			clear(src.memory) // It is the sender's again.
		}
	}
	return cmp.Or(err, mpi.WaitAll(requests...))
}
