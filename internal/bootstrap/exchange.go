package bootstrap

import (
	"errors"
	"fmt"
	"strings"
)

// This file holds what the components' exchanges share.

// ErrNoKey is Get's answer for a key that the rank did not put before the last Fence.
var ErrNoKey = errors.New("no such key")

// NoKey returns an ErrNoKey that names the key.
func NoKey(rank int, key string) error { return fmt.Errorf("%w: %q of rank %d", ErrNoKey, key, rank) }

// Keys holds those that a rank has put.
type Keys struct{ put Seen }

// Add refuses a key that Put must not take.
func (k *Keys) Add(key string) error {
	const maxKey, allowed = 40, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
	if key == "" || len(key) > maxKey || strings.Trim(key, allowed) != "" {
		return fmt.Errorf("the key %q is not 1 to %d letters, digits, dots and underscores", key, maxKey)
	}
	if !k.put.First(key) {
		return fmt.Errorf("the key %q was put before", key)
	}
	return nil
}
