package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/core"
)

// Replace is collective. The ranks write a temporary file beside the old one, and each syncs it. Only then does rank 0
// rename it and sync the folder. So at any moment the name holds the old file or the new.
func Replace(parent *core.Comm, call, name string, write func(*File) error) (err error) {
	f, err := newFile(parent, call, name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	r, returned := replacement{File: f, target: followLinks(name)}, false
	defer func() {
		if !returned {
			f.comm.Abandon(call, errors.New("write has panicked, or has called runtime.Goexit"))
		}
		if f.os != nil && (err != nil || !returned) {
			_ = os.Remove(f.temporary) // Every rank tries, so that it is gone when any returns.
		}
		_ = f.release() // Sync has reported on all that was written.
	}()
	if err = f.collective(call, func(c *coll.Comm) error { return r.begin(c, call) }); err == nil {
		failure := write(f)
		err = f.collective(call, func(c *coll.Comm) error { return r.commit(c, call, failure) })
		if failure != nil && !errors.Is(err, failure) { // Another rank has failed first.
			err = &sharedError{err.Error(), []error{err, failure}}
		}
	}
	returned = true
	return err
}

type replacement struct {
	*File
	target string      // It is the name, with links resolved.
	old    fs.FileInfo // Only rank 0 has it, if there is an old file.
}

// followLinks returns where a name leads, even if no file is there yet. So a link stays, and leads to the new file.
func followLinks(name string) string {
	for range 255 { // The system refuses a longer chain, or a loop.
		next, err := os.Readlink(name)
		if err != nil {
			break
		}
		if folder, _ := filepath.Split(name); !filepath.IsAbs(next) {
			next = folder + next // Join would get ".." wrong after a link to a folder.
		}
		name = next
	}
	return name
}

// maxStem leaves room in a file's name, of 255 bytes, for what makes it temporary.
const maxStem = 200

func (r *replacement) begin(c *coll.Comm, call string) error {
	v := vote{terms: fmt.Sprintf("calls %s on %q", call, r.name), values: values{rand.Int()}}
	perm := fs.FileMode(0o666)
	if c.Rank() == 0 {
		if r.old, v.failure = replaceable(r.name); r.old != nil {
			perm = r.old.Mode().Perm() // The new data is never open to more people than the old.
		}
	}
	ballots, err := r.vote(c, v)
	if err != nil {
		return err
	}
	folder, stem := filepath.Split(r.target)
	stem = strings.ToValidUTF8(stem[:min(len(stem), maxStem)], "")
	r.temporary = fmt.Sprintf("%s.%s.%016x.tmp", folder, stem, ballots[0].Values[0])
	return r.open(c, call, r.temporary, perm)
}

// replaceable returns the old file, or nil. It refuses one that could not be written in place, as a rename would not.
func replaceable(path string) (fs.FileInfo, error) {
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && path != "":
		return nil, nil
	case err != nil:
		return nil, err
	case !old.Mode().IsRegular():
		return nil, notRegular(path, old)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return old, file.Close()
}

// commit begins with a vote that may meet another call, on ranks that still write.
func (r *replacement) commit(c *coll.Comm, call string, failure error) error {
	if failure == nil && r.old != nil {
		_ = r.os.Chmod(r.old.Mode().Perm()) // Some file systems have no modes.
	}
	if failure == nil {
		failure = r.os.Sync()
	}
	_, err := r.vote(c, vote{terms: "has returned from the function of " + call, failure: failure, last: true})
	if err != nil {
		return err
	}
	if c.Rank() == 0 {
		if err = os.Rename(r.temporary, r.target); err == nil {
			folder, _ := filepath.Split(r.target)
			err = syncFolder(cmp.Or(folder, "."))
		}
	}
	return r.agree(c, err)
}

// syncFolder passes over a folder that may not be read, and a file system that cannot sync one.
func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err == nil {
		defer folder.Close()
		err = folder.Sync()
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
