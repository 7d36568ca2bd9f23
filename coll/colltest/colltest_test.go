package colltest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/op"
)

func TestBuiltInComponents(t *testing.T) {
	t.Run("sm", func(t *testing.T) { Run(t, "sm", mca.Setting{Name: "coll_sm_setup_after", Value: "0"}) })
	if testenv.Brief() { // test/collectives checks the others against the same model.
		return
	}
	t.Run("tuned", func(t *testing.T) { Run(t, "tuned") })
	t.Run("han", func(t *testing.T) { Run(t, "han", mca.Setting{Name: "mpi_pretend_nodes", Value: "a:2,b:3"}) })
}

var flawParam = mca.String("coll_flawed_flaw", "", "how to break the contract")

func init() {
	coll.Register(coll.Component{Name: "flawed", OnlyByName: true, Open: func(_ job.Env, params *mca.Params) (coll.Module, error) {
		return flawed{flaw: flawParam.In(params)}, nil
	}})
}

// The flawed component declines every call but the one that has its flaw.
type flawed struct {
	comm *coll.Comm
	flaw string
}

func (f flawed) NewContext(c *coll.Comm) coll.Context { return flawed{c, f.flaw} }

func (flawed) Free() {}

func (f flawed) Barrier() error {
	switch f.flaw {
	case "has an empty Barrier":
		return nil
	case "is slow":
		time.Sleep(50 * time.Millisecond)
	}
	return coll.ErrSkip
}

func (f flawed) Bcast(buf datatype.Buffer, root int) error {
	switch {
	case f.flaw == "broadcasts from rank 0":
		root = 0
	case f.flaw == "cuts long broadcasts" && buf.Size() > 1<<16:
		buf = buf.Sub(0, buf.Count()/2)
	default:
		return coll.ErrSkip
	}
	if f.comm.Rank() == root {
		f.comm.Send(buf, 1-root)
	} else {
		f.comm.Recv(buf, root)
	}
	return nil
}

// Allreduce is for two ranks.
func (f flawed) Allreduce(dst, src []byte, k op.Kernel) error {
	mine, theirs := append([]byte(nil), src...), make([]byte, len(src))
	switch f.flaw {
	case "counts on buffering":
		f.comm.Send(datatype.Slice(mine), 1-f.comm.Rank())
		f.comm.Recv(datatype.Slice(theirs), 1-f.comm.Rank())
	case "cannot work in place":
		f.comm.Exchange(datatype.Slice(dst), 1-f.comm.Rank(), datatype.Slice(mine), 1-f.comm.Rank())
		copy(theirs, dst)
		copy(mine, src)
	case "takes all operations to commute":
		f.comm.Exchange(datatype.Slice(theirs), 1-f.comm.Rank(), datatype.Slice(mine), 1-f.comm.Rank())
	default:
		return coll.ErrSkip
	}
	if f.comm.Rank() == 1 && f.flaw != "takes all operations to commute" {
		mine, theirs = theirs, mine
	}
	k.Combine(dst, mine, theirs)
	return nil
}

func TestFlawsAreFound(t *testing.T) {
	kit.Finds(t, "flawed", flawParam, []harness.Flaw{
		{Name: "has an empty Barrier", Check: "SmallOn3", Says: "left the barrier before"},
		{Name: "broadcasts from rank 0", Check: "SmallOn2", Says: "bcast with .* root 1"},
		{Name: "cuts long broadcasts", Check: "LargeOn2", Says: "bcast with 20003 cells"},
		{Name: "cannot work in place", Check: "SmallOn2", Says: "allreduce with .* in place"},
		{Name: "takes all operations to commute", Check: "ConcurrentOn2", Says: "allreduce with .* op compose"},
		{Name: "counts on buffering", Check: "UnbufferedOn2", Says: "allreduce with", Hangs: true},
	}, preferring("flawed")...)
}

func TestAComponentMustTakeCalls(t *testing.T) {
	announced.Clear()
	j := harness.NewJob(2, t.Output())
	j.Settings = preferring("flawed")
	require.NoError(t, j.Run(check("", 2, Plan{Calls: 1}).Script))
	require.ErrorContains(t, checkAnnounced("flawed"), "flawed has left all calls to others, such as tuned")
}

func TestASlowComponentIsNotStuck(t *testing.T) {
	testenv.NeedTime(t, "waits for seconds")
	j := harness.NewJob(2, t.Output())
	j.Settings, j.Patience = append(preferring("flawed"), mca.Setting{Name: flawParam.Name(), Value: "is slow"}), time.Second
	require.NoError(t, j.Run(check("", 2, Plan{Collectives: []string{"barrier"}, Calls: 40}).Script))
}
