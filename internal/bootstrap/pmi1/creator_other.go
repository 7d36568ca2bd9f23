//go:build !linux

package pmi1

import "os"

func creator(int) int { return os.Getppid() }
