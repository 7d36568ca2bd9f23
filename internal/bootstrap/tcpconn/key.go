package tcpconn

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"sync"
)

// A Key is one rank's key pair for TLS 1.3. Its private half never leaves the process, and the launcher
// carries the public one. Each end accepts only its peer's, so there is no authority and no shared secret.
type Key struct {
	private     ed25519.PrivateKey
	certificate func() (*tls.Certificate, error)
}

// NewKey returns a random Key.
func NewKey() *Key {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	private := ed25519.NewKeyFromSeed(seed)
	return &Key{private, sync.OnceValues(func() (*tls.Certificate, error) {
		var blank x509.Certificate // It only carries the key, so names and dates play no part.
		der, err := x509.CreateCertificate(rand.Reader, &blank, &blank, private.Public(), private)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
	})}
}

// Public returns the half to publish, which is nil if k is.
func (k *Key) Public() []byte {
	if k == nil {
		return nil
	}
	return k.private.Public().(ed25519.PublicKey)
}

// config serves either end of a connection with the rank that has published the key peer.
func (k *Key) config(peer []byte) *tls.Config {
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return k.certificate() },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return k.certificate() },

		// The pin takes the place of a chain. TLS still has each end prove that it holds its private key.
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if shown, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); !ok || !bytes.Equal(shown, peer) {
				return errOtherJob
			}
			return nil
		},

		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
}
