package pmi1

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"syscall"
)

// A Backend carries out one rank's requests. Get and Barrier may answer later, from any
// goroutine, so that the rank can still abort while it waits.
type Backend interface {
	Init()
	Put(key, value string)
	Get(key string, answer func(value string, found bool))
	Barrier(answer func(passed bool))
	Finalize()
	Abort(status int)
}

// A Server is the launcher's end of one rank's PMI-1 connection.
type Server struct {
	Space    string // It names the job's key-value space.
	App      int
	Universe int
	Backend  Backend
}

// maxServedValue is the vallen_max that clients are told.
const maxServedValue = 1024

// Serve answers requests until the rank finalizes, aborts or hangs up. Its error means that the
// rank broke the protocol.
func (s Server) Serve(r io.Reader, w io.Writer) error {
	// A reply fails only if the rank is gone, which the launcher learns from its exit.
	reply := func(format string, args ...any) { _, _ = fmt.Fprintf(w, "cmd="+format+"\n", args...) }
	requests := newLineReader(r)
	for {
		m, err := requests.next()
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
			return nil
		} else if err != nil {
			return err
		}
		switch m["cmd"] {
		case "finalize":
			s.Backend.Finalize()
			reply("finalize_ack rc=0")
			return nil
		case "abort":
			status, _ := strconv.Atoi(m["exitcode"]) // Any abort is a failure, with or without a code.
			s.Backend.Abort(status)
			return nil
		}
		if err := s.answer(m, reply); err != nil {
			return err
		}
	}
}

func (s Server) answer(m message, reply func(string, ...any)) error {
	switch m["cmd"] {
	case "init":
		if m["pmi_version"] != "1" {
			reply("response_to_init rc=-1 pmi_version=1 pmi_subversion=1")
			break
		}
		s.Backend.Init()
		reply("response_to_init rc=0 pmi_version=1 pmi_subversion=1")
	case "get_maxes":
		reply("maxes rc=0 kvsname_max=256 keylen_max=%d vallen_max=%d", MaxKey+1, maxServedValue)
	case "get_appnum":
		reply("appnum rc=0 appnum=%d", s.App)
	case "get_universe_size":
		reply("universe_size rc=0 size=%d", s.Universe)
	case "get_my_kvsname":
		reply("my_kvsname rc=0 kvsname=%s", s.Space)
	case "put":
		if !isWord(m["key"], MaxKey+1) || len(m["value"]) > maxServedValue {
			reply("put_result rc=-1 msg=bad_key_or_long_value")
			break
		}
		s.Backend.Put(m["key"], m["value"])
		reply("put_result rc=0")
	case "get":
		s.Backend.Get(m["key"], func(value string, found bool) {
			if found {
				reply("get_result rc=0 value=%s", value)
			} else {
				reply("get_result rc=1 msg=key_not_found")
			}
		})
	case "barrier_in":
		s.Backend.Barrier(func(passed bool) {
			if passed {
				reply("barrier_out rc=0")
			} else {
				reply("barrier_out rc=-1 msg=job_failed")
			}
		})
	default:
		return fmt.Errorf("the PMI command %.40q is not supported", m["cmd"])
	}
	return nil
}
