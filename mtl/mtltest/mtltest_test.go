package mtltest

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl"
	_ "github.com/starling-mpi/starling/mtl/psm2sim"
)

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
	params, err := mca.Load(mca.Sources{})
	require.NoError(t, err)
	sound, _ := mtl.Framework.Lookup("psm2sim")
	const hangs = 100 * time.Millisecond // Some flaws show only when the timeout runs out.
	for _, tc := range []struct {
		flaw, check, want string
		timeout           time.Duration
	}{
		{"ignores Sync", "Sync", "done before it is received", time.Minute},
		{"has 16-bit contexts", "Contexts", "want {Context:4294967295", time.Minute},
		{"has 16-bit tags", "Limits", "Tag:1073741823", time.Minute},
		{"lets AnyTag take negative tags", "Wildcards", "Tag:-5", time.Minute},
		{"matches digests", "Digest", "never done", hangs},
		{"overruns", "Truncation", "overrun", time.Minute},
		{"hides truncation", "Truncation", "of 0 bytes, want", time.Minute},
		{"does not claim", "Claim", "of 0 bytes, want", time.Minute},
		{"never cancels", "Cancel", "cannot be canceled", time.Minute},
		{"is done twice", "Sizes", "already done", time.Minute},
		{"keeps quiet", "Unexpected", "was not told", time.Minute},
		{"never sleeps", "SleepAndWake", "never sleeps", hangs},
		{"leaks", "CloseUnstarted", "descriptors outlive Close", hangs},
	} {
		t.Run(tc.flaw, func(t *testing.T) {
			open := func(env job.Env, params *mca.Params) (mtl.Module, error) {
				if tc.flaw == "leaks" {
					f, err := os.Open(os.DevNull)
					if err != nil {
						return nil, err
					}
					t.Cleanup(func() { f.Close() })
				}
				module, err := sound.Open(env, params)
				return &broken{Module: module, flaw: tc.flaw, env: env}, err
			}
			c := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == tc.check })]
			require.ErrorContains(t, subject{open, params, tc.timeout}.runCheck(c), tc.want)
		})
	}
}
