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
	Rank int // Rank and Num travel as signed 32-bit numbers.
	Num  int
	Data []byte
}

// A Kind is a type of message.
type Kind uint8

// Ranks send and receive these kinds. A daemon passes these on, with the sender in Rank.
const (
	Notice  Kind = iota + 1 // A rank wants Data shown once.
	Abort                   // A rank ends the job with status Num, because of Data.
	Lost                    // A rank has lost peer Num, because of Data.
	Left                    // A rank has closed its link without finalizing.
	Report                  // A rank answers a Query with its state, a zero byte and its goroutines.
	Failed                  // A rank is told that the job has failed through Rank, with status Num, because of Data.
	Query                   // A rank is asked for a Report, with goroutines if Num is 1.
	Saving                  // Ranks tell each other that the job has failed, but one of them may be saving its work.
	Goodbye                 // A rank tells its neighbours that it has finalized.

	Joined       // A rank has called Init, in process Num.
	Arrive       // A rank waits at a fence of the kind Num, and contributes Data.
	Contribution // Rank 0 is given the Data that Rank contributed to a modex. One comes for each rank, in order.
	ModexResult  // Rank 0 ends the modex with Data.
	Release      // A rank is told that all have arrived. Data is the ModexResult, if there is one.
	FenceFailed  // A rank is told that the job has failed, so the fence will never be passed.
	Finalized    // A rank has left in good order.

	// FirstDaemonKind starts the kinds that only mpirun and its daemons use.
	FirstDaemonKind Kind = 32
)

// These are the kinds of fence.
const (
	PlainFence = iota
	ModexFence // Rank 0 sees all contributions before any rank passes.
	LastFence  // Ranks that have passed it hang up on each other.
)

// By these variables mpirun and a rank pass on more than PMI does.
const (
	ControlVar = "STARLING_CONTROL_FD" // It holds the rank's descriptor for frames.
	HostVar    = "STARLING_HOST"       // It holds the host's name as the user wrote it.
	NodeVar    = "STARLING_NODE"       // It holds the host's number in the job.
	RejoinVar  = "STARLING_REJOIN"     // It says where a rank that has lost its descriptors gets new ones.
	JoinedVar  = "STARLING_JOINED"     // It names the process that took the launcher's descriptors.
)

// mpirun gives a rank its sockets under these numbers, above the 3 to 9 that wrapper scripts use for their own ends.
const (
	PMIFD     = 20
	ControlFD = 21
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
