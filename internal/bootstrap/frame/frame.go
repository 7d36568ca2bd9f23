// Package frame carries the messages that ranks, daemons and mpirun exchange besides PMI.
package frame

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A Frame is one message. Its Kind says what the other fields mean.
type Frame struct {
	Kind Kind
	Rank int // 32 bits travel, with their sign
	Num  int // likewise
	Data []byte
}

// A Kind is a type of message.
type Kind uint8

// What ranks send and receive. A daemon passes these on, with the sender in Rank.
const (
	Notice  Kind = iota + 1 // from a rank: show Data once
	Abort                   // from a rank: end the job with status Num, because of Data
	Lost                    // from a rank: it lost peer Num, because of Data
	Left                    // from a rank: it closed its link without finalizing
	Report                  // from a rank: its state, a zero byte and its goroutines
	Failed                  // to a rank: the job has failed through Rank, with status Num, because of Data
	Query                   // to a rank: send a Report, with goroutines if Num is 1
	Saving                  // between ranks: the job has failed, but one of them may be saving its work
	Goodbye                 // between ranks: the sender has finalized

	Joined       // from a rank: it has called Init, in process Num
	Arrive       // from a rank: it waits for the others at a fence of the kind Num, and brings Data
	Contribution // to rank 0: Rank brought Data to a ModexFence; one comes for each rank, in order
	ModexResult  // from rank 0: Data ends the ModexFence
	Release      // to a rank: all have arrived, and Data is the ModexResult if there is one
	FenceFailed  // to a rank: the job has failed, so the fence will never be passed
	Finalized    // from a rank: it has left in good order

	// FirstDaemonKind starts the kinds that only mpirun and its daemons use.
	FirstDaemonKind Kind = 32
)

// The kinds of fence.
const (
	PlainFence = iota
	ModexFence // rank 0 sees what all have brought before any passes
	LastFence  // ranks that have passed it hang up on each other
)

// Variables by which mpirun and a rank pass on more than PMI does.
const (
	ControlVar = "STARLING_CONTROL_FD" // the rank's descriptor for frames
	HostVar    = "STARLING_HOST"       // the host's name as the user wrote it
	NodeVar    = "STARLING_NODE"       // the host's number in the job
	RejoinVar  = "STARLING_REJOIN"     // where a rank that has lost its descriptors gets new ones
	JoinedVar  = "STARLING_JOINED"     // the process that took the launcher's descriptors
)

// MaxData is the most data that a frame holds.
const MaxData = 16 << 20

// ReadAhead is a size of buffer with which most frames between a rank and mpirun take one read.
const ReadAhead = 512

const headerSize = 1 + 4 + 4 + 4

// Text returns a frame whose data is text, cut short if it is too long.
func Text(kind Kind, rank, num int, text string) Frame {
	return Frame{kind, rank, num, []byte(text[:min(len(text), MaxData)])}
}

// Append adds f's wire form to dst.
func (f Frame) Append(dst []byte) []byte {
	dst = append(dst, byte(f.Kind))
	for _, n := range [...]int{f.Rank, f.Num, len(f.Data)} {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(n))
	}
	return append(dst, f.Data...)
}

// Write sends f in one call of w.
func Write(w io.Writer, f Frame) error {
	_, err := w.Write(f.Append(nil))
	return err
}

// Read returns the next frame. The error is io.EOF only between frames.
func Read(r io.Reader) (Frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Frame{}, err
	}
	field := func(i int) int { return int(int32(binary.LittleEndian.Uint32(header[1+4*i:]))) }
	size := field(2)
	if size < 0 || size > MaxData {
		return Frame{}, fmt.Errorf("%q does not start a message", header[:])
	}
	f := Frame{Kind(header[0]), field(0), field(1), make([]byte, size)}
	if _, err := io.ReadFull(r, f.Data); err == io.EOF {
		return Frame{}, io.ErrUnexpectedEOF
	} else if err != nil {
		return Frame{}, err
	}
	return f, nil
}

// AbortStatus is the exit status for an abort's code. An aborted job never reports success.
func AbortStatus(code int) int { return max(code&0xff, 1) }
