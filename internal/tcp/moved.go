package tcp

import "github.com/starling-mpi/starling/internal/bootstrap/tcpconn"

// These have moved to package tcpconn.
type (
	Filter    = tcpconn.Filter
	PortRange = tcpconn.PortRange
)

// CheckEntries has moved to package tcpconn.
var CheckEntries = tcpconn.CheckEntries
