package vader

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

func readProcess(pid int, dst []byte, address uintptr) error {
	n, err := unix.ProcessVMReadv(pid, localVector(dst), []unix.RemoteIovec{{Base: address, Len: len(dst)}}, 0)
	return copyError("process_vm_readv", n == len(dst), err)
}

func writeProcess(pid int, src []byte, address uintptr) error {
	n, err := unix.ProcessVMWritev(pid, localVector(src), []unix.RemoteIovec{{Base: address, Len: len(src)}}, 0)
	return copyError("process_vm_writev", n == len(src), err)
}

func localVector(b []byte) []unix.Iovec {
	v := unix.Iovec{Base: &b[0]}
	v.SetLen(len(b))
	return []unix.Iovec{v}
}

func copyError(call string, whole bool, err error) error {
	if err == nil && !whole {
		err = io.ErrUnexpectedEOF
	}
	return os.NewSyscallError(call, err)
}
