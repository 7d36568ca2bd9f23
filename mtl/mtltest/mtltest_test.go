package mtltest

import (
	"runtime"
	"syscall"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl"
	_ "github.com/starling-mpi/starling/mtl/psm2sim"
)

var flawParam = mca.String("mtl_broken_flaw", "", "how to break the contract")

func init() {
	mtl.Register(mtl.Component{Name: "broken", OnlyByName: true, Open: func(env job.Env, params *mca.Params) (mtl.Module, error) {
		switch flawParam.In(params) {
		case "leaks a descriptor":
			_, _ = syscall.Dup(2)
		case "leaks a mapping":
			_, _ = syscall.Mmap(-1, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_ANON)
		}
		sound, _ := mtl.Framework.Lookup("psm2sim")
		module, err := sound.Open(env, params)
		return &broken{Module: module, flaw: flawParam.In(params), env: env}, err
	}})
}

// A broken layer is a sound one with one flaw.
type broken struct {
	mtl.Module
	sink mtl.Sink
	flaw string
	env  job.Env
}

func (b *broken) Start(sink mtl.Sink) error {
	if b.sink = sink; b.flaw == "never sleeps" {
		b.env.Engine().Register(b)
	}
	return b.Module.Start(b)
}

func (*broken) Poll() int        { return 0 }
func (*broken) Arm() (int, bool) { return -1, false }

func (b *broken) Send(r *mtl.Request, peer int, mode mtl.Mode) {
	switch b.flaw {
	case "ignores Sync":
		mode &^= mtl.Sync
	case "has 16-bit contexts":
		r.Context &= 0xffff
	case "has 16-bit tags":
		r.Tag = int(int16(r.Tag))
	}
	b.Module.Send(r, peer, mode)
}

func (b *broken) Recv(r *mtl.Request, ignore mtl.Wildcards) {
	switch {
	case b.flaw == "lets AnyTag take negative tags" && ignore&mtl.AnyTag != 0:
		ignore |= mtl.EveryTag
	case b.flaw == "matches digests":
		ignore &^= mtl.AnyDigest
	case b.flaw == "overruns":
		r.Data = r.Data[:len(r.Data)+1]
	case b.flaw == "has 16-bit contexts":
		r.Context &= 0xffff
	case b.flaw == "has 16-bit tags":
		r.Tag = int(int16(r.Tag))
	}
	b.Module.Recv(r, ignore)
}

func (b *broken) Probe(r *mtl.Request, ignore mtl.Wildcards, claim bool) bool {
	return b.Module.Probe(r, ignore, claim && b.flaw != "does not claim")
}

func (b *broken) Cancel(r *mtl.Request) bool { return b.flaw != "never cancels" && b.Module.Cancel(r) }

func (b *broken) Done(r *mtl.Request, err error) {
	switch b.flaw {
	case "hides truncation":
		r.Length = min(r.Length, len(r.Data))
	case "is done twice":
		b.sink.Done(r, err)
	}
	b.sink.Done(r, err)
}

func (b *broken) Unexpected(context uint32) {
	if b.flaw != "keeps quiet" {
		b.sink.Unexpected(context)
	}
}

func TestFlawsAreFound(t *testing.T) {
	kit.Finds(t, "broken", flawParam, []harness.Flaw{
		{Name: "ignores Sync", Check: "Sync", Says: "done before it is received"},
		{Name: "has 16-bit contexts", Check: "Contexts", Says: "want {Context:4294967295"},
		{Name: "has 16-bit tags", Check: "Limits", Says: "Tag:1073741823"},
		{Name: "lets AnyTag take negative tags", Check: "Wildcards", Says: "Tag:-5"},
		{Name: "matches digests", Check: "Digest", Says: "never done", Hangs: true},
		{Name: "overruns", Check: "Truncation", Says: "overrun"},
		{Name: "hides truncation", Check: "Truncation", Says: "of 0 bytes, want"},
		{Name: "does not claim", Check: "Claim", Says: "of 0 bytes, want"},
		{Name: "never cancels", Check: "Cancel", Says: "cannot be canceled"},
		{Name: "is done twice", Check: "Sizes", Says: "already done"},
		{Name: "keeps quiet", Check: "Unexpected", Says: "was not told"},
		{Name: "never sleeps", Check: "SleepAndWake", Says: "never sleeps", Hangs: true},
		{Name: "leaks a descriptor", Check: "CloseUnstarted", Says: "descriptors outlive Close"},
	})
	if runtime.GOOS == "linux" { // Other systems do not list mappings.
		kit.Finds(t, "broken", flawParam, []harness.Flaw{{Name: "leaks a mapping", Check: "CloseUnstarted", Says: "3 shared mappings outlive Close"}})
	}
}
