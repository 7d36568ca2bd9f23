package tcp

import (
	"context"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/mca"
)

// Encrypt is the parameter from which every Mesh takes its Config.Encrypt.
var Encrypt = mca.Enum("btl_tcp_encrypt", encryptAuto,
	"which TCP connections, psm2sim's too, are encrypted with TLS: those between hosts, all, or none",
	mca.Choice{Number: -1, Name: encryptAuto}, mca.Choice{Number: 1, Name: encryptAlways}, mca.Choice{Number: 0, Name: encryptNever}).
	Agreed().Level(2)

const encryptAuto, encryptAlways, encryptNever = "auto", "always", "never"

// encrypts reports whether the frames to and from a peer are encrypted.
func (m *Mesh) encrypts(peer int) bool {
	return m.config.Encrypt == encryptAlways || m.config.Encrypt != encryptNever && !m.env.SharesLoopback(peer)
}

// makeKey gives the Mesh a key if it has anything to encrypt, which is so on all ranks or on none.
//
// Such a Mesh takes no proof by the job's secret, which may have crossed the network in clear. Even
// the ranks of one host prove themselves by TLS, and only then go on without it. So claiming to be
// one of them gets nobody a clear connection.
func (m *Mesh) makeKey() {
	for peer := 0; peer < m.env.Size() && m.endpoint.Key == nil; peer++ {
		if m.encrypts(peer) {
			m.endpoint.Key = tcpconn.NewKey()
		}
	}
}

func (m *Mesh) peerKey(ctx context.Context, peer int) ([]byte, error) {
	contact, err := m.lookUp(ctx, peer)
	return contact.Key, err
}
