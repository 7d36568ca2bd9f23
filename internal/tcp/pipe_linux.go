//go:build !race

package tcp

import "golang.org/x/sys/unix"

// pipeSize is as fast as any larger one, and a user's pipes have a quota.
const pipeSize = 256 << 10

// A pipe passes pages of memory to a socket without copying them. The links of a source share one.
type pipe struct {
	tried bool
	ends  []int // It is nil unless the pipe is open.
	held  int   // The pipe has this many bytes, which a socket has had no room for.
	owner int   // It is that socket.
}

// works opens the pipe at its first call.
func (p *pipe) works() bool {
	if ends := [2]int{}; !p.tried && unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) == nil {
		p.ends = []int{ends[0], ends[1]}
		if _, err := unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, pipeSize); err != nil {
			p.close()
		}
	}
	p.tried = true
	return p.ends != nil
}

func (p *pipe) close() {
	for _, end := range p.ends {
		unix.Close(end)
	}
	p.ends, p.held = nil, 0
}

// forget drops what the pipe holds for a socket that has failed.
func (p *pipe) forget(fd int) {
	if p.held > 0 && p.owner == fd {
		p.close()
		p.tried = false
	}
}

// send is the function of that name, and also reports whether the socket is full. Each call must start with the first
// byte that has not been sent. It copies the bytes while another socket has the pipe, or if the kernel refuses the pages.
func (p *pipe) send(fd int, a, b []byte) (n int, full bool, err error) {
	if p.held == 0 && p.works() {
		parts := iovecs(a, b)
		if p.held, err = moved(unix.Vmsplice(p.ends[1], parts[:], unix.SPLICE_F_NONBLOCK)); err != nil {
			p.close()
		}
		p.owner = fd
	}
	if p.held == 0 || p.owner != fd {
		if len(a) > pieceSize {
			a, b = a[:pieceSize], nil
		}
		n, err = send(fd, a, b)
		return n, n < len(a)+len(b), err
	}
	spliced, err := unix.Splice(p.ends[0], nil, fd, nil, p.held, unix.SPLICE_F_NONBLOCK)
	n, err = moved(int(spliced), err)
	p.held -= n
	return n, p.held > 0, err
}

// cork says whether a socket is to send only full packets. Pages come to it in runs that would each end a packet.
func cork(fd int, on bool) error {
	value := 0
	if on {
		value = 1
	}
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK, value)
}
