package psm2

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// A Key keeps the jobs on a fabric apart. Only endpoints that have the same one can connect.
type Key [16]byte

// DeriveKey returns the key of the job that has this secret, and gives none of the secret away.
func DeriveKey(secret [32]byte) Key {
	sum := sha256.Sum256(append([]byte("psm2 job key"), secret[:]...))
	return Key(sum[:])
}

// ParseKey reads a key in the form that Open MPI's launcher gives it.
func ParseKey(text string) (Key, error) {
	const digits = len(Key{})
	if len(text) == 2*digits+1 && text[digits] == '-' {
		if key, err := hex.DecodeString(text[:digits] + text[digits+1:]); err == nil {
			return Key(key), nil
		}
	}
	return Key{}, errors.New("a job key is two groups of 16 hex digits, joined by a dash")
}

func (k Key) fingerprint() []byte {
	sum := sha256.Sum256(k[:])
	return sum[:]
}
