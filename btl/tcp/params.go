package tcp

import (
	"fmt"
	"math"
	"time"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/internal/tcp"
	"github.com/starling-mpi/starling/mca"
)

// logConnections is the btl_base_verbose from which addresses and connections are logged.
const logConnections = 20

var (
	ifInclude = mca.List("btl_tcp_if_include", nil,
		"the only interfaces or address blocks to use between hosts, such as eth0,ib*,10.1.0.0/16").
		Check(tcpconn.CheckEntries).Level(1)
	ifExclude = mca.List("btl_tcp_if_exclude", nil,
		"interfaces or address blocks not to use between hosts, such as docker0,172.16.0.0/12").
		Check(tcpconn.CheckEntries).Level(1)
	portMin = mca.Int("btl_tcp_port_min_v4", 1024,
		"first port to listen on, for IPv6 too; unless this or the range is set, the kernel picks a port").
		Range(1, math.MaxUint16).Level(2)
	portRange = mca.Int("btl_tcp_port_range_v4", 64511, "how many ports to try; each rank of a host needs one").
			Range(1, math.MaxUint16).Level(2)
	timeout = mca.Duration("btl_tcp_timeout", tcp.DefaultTimeout,
		"how long another host may be silent before it is given up; a stopped or slow rank does not count as silent").
		Range(3*time.Second, 24*time.Hour).Agreed().Level(3)

	eagerLimit = mca.Size("btl_tcp_eager_limit", 64<<10, "largest message sent before its receive is posted").
			Range(0, tcp.FrameLimit)
	maxSendSize = mca.Size("btl_tcp_max_send_size", 128<<10, "largest frame, and so the fragment size of long non-contiguous messages").
			Range(btl.MinFrame, tcp.FrameLimit).Agreed()
	sendBuffer    = mca.Size("btl_tcp_sndbuf", 0, "size of a socket's send buffer; 0 lets the kernel adapt it").Range(0, math.MaxInt32)
	receiveBuffer = mca.Size("btl_tcp_rcvbuf", 0, "size of a socket's receive buffer; 0 lets the kernel adapt it").Range(0, math.MaxInt32)
)

func configure(params *mca.Params) (tcp.Config, error) {
	config := tcp.Config{
		Key:           "btl.tcp",
		MaxFrame:      maxSendSize.In(params),
		Timeout:       timeout.In(params),
		Encrypt:       tcp.Encrypt.In(params),
		Interfaces:    tcpconn.Filter{Entries: ifInclude.In(params), Name: ifInclude.Name()},
		SendBuffer:    sendBuffer.In(params),
		ReceiveBuffer: receiveBuffer.In(params),
		Logf:          func(format string, args ...any) { btl.Framework.Logf(params, logConnections, "tcp: "+format, args...) },
	}
	if excluded := ifExclude.In(params); len(excluded) > 0 {
		if len(config.Interfaces.Entries) > 0 {
			return config, fmt.Errorf("%s (%s) and %s (%s) are both set; keep one of them",
				ifInclude.Name(), ifInclude.Source(params), ifExclude.Name(), ifExclude.Source(params))
		}
		config.Interfaces = tcpconn.Filter{Entries: excluded, Exclude: true, Name: ifExclude.Name()}
	}
	if portMin.IsSet(params) || portRange.IsSet(params) {
		config.Ports = tcpconn.PortRange{First: portMin.In(params), Count: portRange.In(params), Name: portRange.Name()}
	}
	return config, nil
}
