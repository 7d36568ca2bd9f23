//go:build !linux

package bootstrap

import (
	"errors"
	"net"
	"os"
)

func creator(int) int { return os.Getppid() }

func listenLocal() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }

func copyFromWrapper(environment, []int) ([]int, error) { return nil, errors.ErrUnsupported }
