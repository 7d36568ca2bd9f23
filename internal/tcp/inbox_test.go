package tcp

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/job"
)

// A transcript is a Sink that writes down what arrives.
type transcript struct {
	lines   []string
	landing []byte
}

func (tr *transcript) Deliver(_ int, frame []byte) {
	tr.lines = append(tr.lines, "frame "+string(frame))
}
func (tr *transcript) Landed(int) { tr.lines = append(tr.lines, "body "+string(tr.landing)) }
func (*transcript) Writable(int)  {}
func (*transcript) Streamed(int)  {}

func (tr *transcript) Land(_ int, head []byte, n int) []byte {
	tr.lines = append(tr.lines, "head "+string(head))
	if n > 1000 {
		return nil
	}
	tr.landing = make([]byte, n)
	return tr.landing
}

// transcribe gives an inbox the data, at most step bytes at a time.
func transcribe(data string, step int) []string {
	var tr transcript
	s := &source{engine: &job.NewDriver(job.Alone).Engine, sink: &tr, buffers: pool{maxFrame: 200}}
	l := &Link{source: s, fd: -1}
	in := &l.inbox
	for data != "" {
		n := copy(in.room(&s.buffers), data[:min(step, len(data))])
		if err := in.filled(n, l); err != nil {
			return append(tr.lines, err.Error())
		}
		data = data[n:]
	}
	return tr.lines
}

var streams = map[string][]string{
	"\x02\x00\x00\x00hi\x01\x00\x00\x00!":                                   {"frame hi", "frame !"},
	"\x01\x00\x00\x80h\x03\x00\x00\x00\x00\x00\x00\x00abc\x01\x00\x00\x00!": {"head h", "body abc", "frame !"},
	"\x01\x00\x00\x00!\x05\x00\x00\x00cut":                                  {"frame !"},
	"\xfe\xff\xff\xff\xff\xff\xff\xff\x01\x00\x00\x00!":                     {"frame !"},
	"\x00\x00\x00\x00": {"it sent a frame of 0 bytes, where 1 to 200 are allowed"},
	"\xc9\x00\x00\x00": {"it sent a frame of 201 bytes, where 1 to 200 are allowed"},
	"\x01\x00\x00\x80h\x00\x00\x00\x00\x00\x00\x00\x00":                  {"it announced a body of 0 bytes"},
	"\x01\x00\x00\x80h\x00\x00\x00\x00\x00\x00\x00\x80":                  {"it announced a body of 9223372036854775808 bytes"},
	"\x01\x00\x00\x80h\x00\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00!": {"head h", "it sent a body of 4294967296 bytes that nothing expects"},
}

func TestRecords(t *testing.T) {
	for data, want := range streams {
		for step := 1; step <= len(data); step++ {
			require.Equal(t, want, transcribe(data, step), fmt.Sprintf("%q in steps of %d", data, step))
		}
	}
}

// How the network cuts the bytes must make no difference.
func FuzzRecords(f *testing.F) {
	for data := range streams {
		f.Add(data, uint8(2))
	}
	f.Fuzz(func(t *testing.T, data string, step uint8) {
		require.Equal(t, transcribe(data, len(data)), transcribe(data, int(step)+1))
	})
}
