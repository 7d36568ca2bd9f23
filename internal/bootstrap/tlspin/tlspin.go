// Package tlspin configures TLS 1.3 between two ranks that have learnt each other's public key from
// the launcher. Each end accepts that key and no other, so there is no authority and no shared secret.
package tlspin

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync"
)

// PublicSize is the length of a public key.
const PublicSize = ed25519.PublicKeySize

// ErrWrongKey ends a handshake in which the other end shows a key that is not the pinned one.
var ErrWrongKey = errors.New("it does not have the key that the rank published")

// A Key is one rank's key pair. Its private half never leaves the process.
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

// Public returns the half to publish.
func (k *Key) Public() []byte { return k.private.Public().(ed25519.PublicKey) }

// Config serves either end of a connection with the rank that has published the key peer.
func (k *Key) Config(peer []byte) *tls.Config {
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return k.certificate() },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return k.certificate() },

		// The pin takes the place of a chain. TLS still has each end prove that it holds its private key.
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if shown, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); !ok || !bytes.Equal(shown, peer) {
				return ErrWrongKey
			}
			return nil
		},

		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
}
