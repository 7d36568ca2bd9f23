package pmltest

import (
	"io"
	"slices"
	"sync"
	"syscall"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

// The model is the plainest layer that keeps the contract, with one flaw switched on if wanted.
var flawParam = mca.String("pml_model_flaw", "", "how to break the contract")

func init() { pml.Register(pml.Component{Name: "model", Open: openModel}) }

// An inbox carries work to a rank from its siblings.
type inbox struct {
	sync.Mutex
	work []func(*model)
}

func (*inbox) Close() error { return nil }

func inboxOf(env job.Env) *inbox {
	shared, _ := env.Shared("inbox", func() (io.Closer, error) { return &inbox{}, nil })
	return shared.(*inbox)
}

type model struct {
	env      job.Env
	flaw     string
	inbox    *inbox
	contexts []*modelContext
	claimed  []modelMessage
}

type modelMessage struct {
	job.Status
	data  []byte
	taken func()
}

type modelReceive struct {
	request   *job.Request
	dst       datatype.Buffer
	from, tag int
}

type modelContext struct {
	*model
	id, rank int
	world    []int
	ids      []uint32
	arrived  []modelMessage
	posted   []modelReceive
}

func openModel(env job.Env, params *mca.Params) (pml.Module, error) {
	return &model{env: env, flaw: flawParam.In(params), inbox: inboxOf(env)}, nil
}

func (m *model) post(rank int, work func(*model)) {
	peer := m.env.Sibling(rank)
	in := inboxOf(peer)
	in.Lock()
	in.work = append(in.work, work)
	in.Unlock()
	if m.flaw != "never wakes" {
		peer.Engine().Wake()
	}
}

func (m *model) Poll() int {
	m.inbox.Lock()
	work := m.inbox.work
	m.inbox.work = nil
	m.inbox.Unlock()
	for _, do := range work {
		do(m)
	}
	return len(work)
}

func (m *model) Arm() (int, bool) { return -1, m.Poll() == 0 && m.flaw != "never sleeps" }

func (m *model) Start() error {
	m.env.Engine().Register(m)
	return nil
}

func (m *model) Limits() pml.Limits { return pml.Limits{MaxTag: 1 << 24} }

func (m *model) Close() error {
	switch m.flaw {
	case "leaks a goroutine":
		go func() { select {} }()
	case "leaks a descriptor":
		_, err := syscall.Dup(2)
		return err
	}
	return nil
}

func (m *model) NewContext() (pml.Context, error) {
	m.contexts = append(m.contexts, &modelContext{model: m, id: len(m.contexts)})
	return m.contexts[len(m.contexts)-1], nil
}

func (c *modelContext) ID() uint32 { return uint32(c.id) }

func (c *modelContext) Bind(rank int, world []int, ids []uint32) {
	c.rank, c.world, c.ids = rank, world, ids
	if c.flaw == "reports world ranks" {
		c.rank = c.env.Rank()
	}
}

func (c *modelContext) Free() {
	if c.flaw == "frees at once" {
		c.posted = nil
	}
}

func (c *modelContext) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	if c.flaw == "has 24-bit tags" {
		tag = tag << 40 >> 40
	}
	m := modelMessage{job.Status{Source: c.rank, Tag: tag, Bytes: src.Size()}, make([]byte, src.Size()), func() {}}
	src.PackAt(m.data, 0)
	if c.flaw == "corrupts a byte" && len(m.data) == 4097 {
		m.data[4096]++
	}
	if mode&pml.Sync == 0 || c.flaw == "ignores Sync" {
		r.Complete(nil)
	} else {
		m.taken = func() { c.post(c.env.Rank(), func(*model) { r.Complete(nil) }) }
	}
	c.post(c.world[to], func(peer *model) { peer.contexts[c.ids[to]].arrive(m) })
}

func (c *modelContext) matches(m modelMessage, from, tag int) bool {
	anyTag := tag == pml.AnyTag && (m.Tag >= 0 || c.flaw == "lets AnyTag match all")
	sameSequence := pml.IsCollectiveTag(tag) && tag>>pml.DigestBits == m.Tag>>pml.DigestBits && c.flaw != "matches digests"
	return (from == m.Source || from == pml.AnySource) && (tag == m.Tag || anyTag || sameSequence)
}

func (c *modelContext) arrive(m modelMessage) {
	i := slices.IndexFunc(c.posted, func(r modelReceive) bool { return c.matches(m, r.from, r.tag) })
	if exact := slices.IndexFunc(c.posted, func(r modelReceive) bool { return r.tag == m.Tag }); exact >= 0 && c.flaw == "prefers exact receives" {
		i = exact
	}
	switch {
	case i >= 0:
		r := c.posted[i]
		c.posted = slices.Delete(c.posted, i, i+1)
		c.deliver(m, r.request, r.dst)
	case c.flaw == "lets short messages overtake" && m.Bytes == 0:
		c.arrived = slices.Insert(c.arrived, 0, m)
	default:
		c.arrived = append(c.arrived, m)
	}
}

func (c *modelContext) deliver(m modelMessage, r *job.Request, dst datatype.Buffer) {
	m.taken()
	r.Status = m.Status
	r.Bytes = dst.UnpackAt(m.data, 0)
	if m.Bytes > dst.Size() && c.flaw != "truncates silently" {
		r.Complete(pml.Truncated(m.Bytes, dst.Size()))
	} else {
		r.Complete(nil)
	}
}

func (c *modelContext) Recv(r *job.Request, dst datatype.Buffer, from, tag int) {
	if c.Probe(r, from, tag, true) {
		c.RecvClaimed(r, dst)
	} else {
		c.posted = append(c.posted, modelReceive{r, dst, from, tag})
	}
}

func (c *modelContext) Probe(r *job.Request, from, tag int, claim bool) bool {
	i := slices.IndexFunc(c.arrived, func(m modelMessage) bool { return c.matches(m, from, tag) })
	if i < 0 {
		return false
	}
	m := c.arrived[i]
	r.Status = m.Status
	if claim {
		if c.flaw == "acknowledges a claim" {
			m.taken()
			m.taken = func() {}
		}
		r.Handle, c.claimed = uint64(len(c.claimed)), append(c.claimed, m)
		c.arrived = slices.Delete(c.arrived, i, i+1)
	}
	return true
}

func (c *modelContext) RecvClaimed(r *job.Request, dst datatype.Buffer) {
	m := c.claimed[r.Handle]
	c.claimed[r.Handle] = modelMessage{}
	c.deliver(m, r, dst)
}

func (c *modelContext) Cancel(r *job.Request) bool {
	i := slices.IndexFunc(c.posted, func(p modelReceive) bool { return p.request == r })
	if i < 0 {
		return false
	}
	if c.flaw == "leaves canceled receives" {
		c.posted[i].request = c.env.Engine().NewRequest()
	} else {
		c.posted = slices.Delete(c.posted, i, i+1)
	}
	r.Complete(job.ErrCanceled)
	return true
}

func (c *modelContext) TrySend(src datatype.Buffer, to, tag int, mode pml.Mode) bool {
	if src.Size() > small || c.flaw == "has an idle TrySend" {
		return false
	}
	c.Send(c.env.Engine().NewRequest(), src, to, tag, mode)
	return c.flaw != "sends what TrySend declines"
}

func (c *modelContext) TryRecv(dst datatype.Buffer, from, tag, _ int) (bytes int, ok bool) {
	c.Poll()
	i := slices.IndexFunc(c.arrived, func(m modelMessage) bool { return c.matches(m, from, tag) })
	if i < 0 {
		return 0, false
	}
	if c.flaw == "lets TryRecv overtake" && i+1 < len(c.arrived) {
		i++
	}
	m := c.arrived[i]
	if m.Bytes > dst.Size() {
		if c.flaw == "writes what TryRecv declines" {
			dst.UnpackAt(m.data, 0)
		}
		return 0, false
	}
	c.arrived = slices.Delete(c.arrived, i, i+1)
	m.taken()
	return dst.UnpackAt(m.data, 0), true
}

func (c *modelContext) Unmatched(visit func(job.Status)) {
	listed := c.arrived
	if c.flaw == "lists claimed messages" {
		listed = slices.Concat(listed, c.claimed)
	}
	for _, m := range listed {
		if c.flaw != "lists only short messages" || m.Bytes < large {
			visit(m.Status)
		}
	}
}
