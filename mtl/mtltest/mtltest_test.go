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

var flawParam = mca.String("mtl_flawed_flaw", "", "how to break the contract")

func init() {
	mtl.Register(mtl.Component{Name: "flawed", OnlyByName: true, Open: func(env job.Env, params *mca.Params) (mtl.Module, error) {
		switch flawParam.In(params) {
		case "leaks a descriptor":
			_, _ = syscall.Dup(2)
		case "leaks a mapping":
			_, _ = syscall.Mmap(-1, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_ANON)
		}
		sound, _ := mtl.Framework.Lookup("psm2sim")
		module, err := sound.Open(env, params)
		return &flawed{Module: module, flaw: flawParam.In(params), env: env}, err
	}})
}

// A flawed layer is a sound one with one flaw.
type flawed struct {
	mtl.Module
	sink mtl.Sink
	flaw string
	env  job.Env
}

func (f *flawed) Start(sink mtl.Sink) error {
	if f.sink = sink; f.flaw == "never sleeps" {
		f.env.Engine().Register(f)
	}
	return f.Module.Start(f)
}

func (*flawed) Poll() int        { return 0 }
func (*flawed) Arm() (int, bool) { return -1, false }

func (f *flawed) Send(r *mtl.Request, peer int, mode mtl.Mode) {
	switch f.flaw {
	case "ignores Sync":
		mode &^= mtl.Sync
	case "has 16-bit contexts":
		r.Context &= 0xffff
	case "has 16-bit tags":
		r.Tag = int(int16(r.Tag))
	}
	f.Module.Send(r, peer, mode)
}

func (f *flawed) Recv(r *mtl.Request, ignore mtl.Wildcards) {
	switch {
	case f.flaw == "lets AnyTag take negative tags" && ignore&mtl.AnyTag != 0:
		ignore |= mtl.EveryTag
	case f.flaw == "matches digests":
		ignore &^= mtl.AnyDigest
	case f.flaw == "overruns":
		r.Data = r.Data[:len(r.Data)+1]
	case f.flaw == "has 16-bit contexts":
		r.Context &= 0xffff
	case f.flaw == "has 16-bit tags":
		r.Tag = int(int16(r.Tag))
	}
	f.Module.Recv(r, ignore)
}

func (f *flawed) Probe(r *mtl.Request, ignore mtl.Wildcards, claim bool) bool {
	return f.Module.Probe(r, ignore, claim && f.flaw != "does not claim")
}

func (f *flawed) Cancel(r *mtl.Request) bool { return f.flaw != "never cancels" && f.Module.Cancel(r) }

func (f *flawed) Done(r *mtl.Request, err error) {
	switch f.flaw {
	case "hides truncation":
		r.Length = min(r.Length, len(r.Data))
	case "is done twice":
		f.sink.Done(r, err)
	}
	f.sink.Done(r, err)
}

func (f *flawed) Unexpected(context uint32) {
	if f.flaw != "keeps quiet" {
		f.sink.Unexpected(context)
	}
}

func TestFlawsAreFound(t *testing.T) {
	kit.Finds(t, "flawed", flawParam, []harness.Flaw{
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
		kit.Finds(t, "flawed", flawParam, []harness.Flaw{{Name: "leaks a mapping", Check: "CloseUnstarted", Says: "3 shared mappings outlive Close"}})
	}
}
