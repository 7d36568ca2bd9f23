// Package psm2sim is the matching transport over a simulated PSM2 fabric. Importing it registers the
// component; package mpi does. It runs only under --mca pml cm --mca mtl psm2sim. See docs/psm2sim.md.
//
// This package only maps MPI onto PSM2. The simulated library is internal/psm2.
package psm2sim

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/mtl/psm2sim/internal/psm2"
)

func init() {
	mtl.Register(mtl.Component{Name: "psm2sim", Priority: 40, OnlyByName: true, Help: "a simulated PSM2 (Omni-Path) fabric", Open: open})
}

type module struct {
	env      job.Env
	endpoint *psm2.Endpoint
	limits   mtl.Limits
	sink     mtl.Sink
}

func open(env job.Env, params *mca.Params) (mtl.Module, error) {
	config, err := configure(env, params)
	if err != nil {
		return nil, err
	}
	endpoint, err := psm2.Open(env, config)
	if errors.Is(err, psm2.ErrNoContexts) {
		err = fmt.Errorf("%w; raise %s", err, hardwareContexts.Name())
	}
	if err != nil {
		return nil, err
	}
	limits := mtl.Limits{MaxTag: 1<<30 - 1, Contexts: 1 << 16, MaxBytes: config.SizeLimit - 1, WhyMaxBytes: "PSM2's limit is 4 GiB"}
	if config.SizeLimit != psm2.SizeLimit {
		limits.WhyMaxBytes = fmt.Sprintf("%s is %d", sizeLimit.Name(), config.SizeLimit)
	}
	return &module{env: env, endpoint: endpoint, limits: limits}, nil
}

func (m *module) Start(sink mtl.Sink) error {
	m.sink = sink
	m.endpoint.Start(func(t psm2.Tag) { sink.Unexpected(t[contextWord]) })
	m.env.Engine().Register(m)
	return nil
}

func (m *module) Limits() mtl.Limits { return m.limits }

func (m *module) Send(r *mtl.Request, peer int, mode mtl.Mode) {
	var flags psm2.Flags
	if mode&mtl.Sync != 0 {
		flags |= psm2.Sync
	}
	if mode&mtl.More != 0 {
		flags |= psm2.More
	}
	started, err := m.endpoint.Isend(m.endpoint.Connect(peer), flags, tagOf(r.Envelope), r.Data, r)
	m.follow(r, started, err)
}

func (m *module) Recv(r *mtl.Request, ignore mtl.Wildcards) {
	started, err := m.endpoint.Irecv(matchOf(r.Envelope, ignore), r.Data, r)
	m.follow(r, started, err)
}

func (m *module) Probe(r *mtl.Request, ignore mtl.Wildcards, claim bool) (found bool) {
	var status psm2.Status
	if claim {
		var message *psm2.Message
		message, status = m.endpoint.Improbe(matchOf(r.Envelope, ignore))
		r.Handle, found = message, message != nil
	} else {
		status, found = m.endpoint.Iprobe(matchOf(r.Envelope, ignore))
	}
	if found {
		r.Envelope, r.Length = envelopeOf(status.Tag), status.Length
	}
	return found
}

func (m *module) RecvClaimed(r *mtl.Request) {
	started, err := m.endpoint.Imrecv(r.Handle.(*psm2.Message), r.Data, r)
	m.follow(r, started, err)
}

// Cancel retires the request at once, since nothing would later show that it was canceled.
func (m *module) Cancel(r *mtl.Request) bool {
	started := r.Handle.(*psm2.Request)
	if m.endpoint.Cancel(started) != nil {
		return false
	}
	_, err := m.endpoint.Test(started)
	return err == nil
}

// follow takes the result of starting r, which may be complete already.
func (m *module) follow(r *mtl.Request, started *psm2.Request, err error) {
	if err != nil {
		m.sink.Done(r, err)
		return
	}
	r.Handle = started
	m.retireIfComplete(started)
}

func (m *module) retireIfComplete(started *psm2.Request) {
	if status, err := m.endpoint.Test(started); err == nil {
		r := status.Context.(*mtl.Request)
		r.Envelope, r.Length, r.Handle = envelopeOf(status.Tag), status.Delivered+status.Lost, nil
		m.sink.Done(r, nil)
	}
}

// Poll implements job.Source.
func (m *module) Poll() (events int) {
	for r := m.endpoint.Ipeek(); r != nil; r = m.endpoint.Ipeek() {
		m.retireIfComplete(r)
		events++
	}
	return events
}

// Arm implements job.Source.
func (m *module) Arm() (fd int, idle bool) { return -1, m.endpoint.Arm() }

func (m *module) Close() error {
	m.endpoint.Close()
	return nil
}
