package tcp

// maxSpare is how many buffers a pool keeps.
const maxSpare = 32

// A pool lends buffers to the links that have bytes in transit, so that an idle link holds none.
type pool struct {
	maxFrame int
	spare    [][]byte
}

// get returns an empty buffer with room for a batch and then the largest record.
func (p *pool) get() []byte {
	last := len(p.spare) - 1
	if last < 0 {
		return make([]byte, 0, batchSize+lengthSize+p.maxFrame+bodyLengthSize)
	}
	buffer := p.spare[last]
	p.spare = p.spare[:last]
	return buffer
}

func (p *pool) put(buffer []byte) {
	if len(p.spare) < maxSpare {
		p.spare = append(p.spare, buffer[:0])
	}
}
