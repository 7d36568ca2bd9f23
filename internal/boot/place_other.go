//go:build !linux

package boot

import (
	"net"
	"os"
)

func creator(int) int { return os.Getppid() }

func listenNearby() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }
