package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/core"
)

// maxOpens is how often Open tries a name that another program keeps giving to a new file.
const maxOpens = 100

var errReplaced = errors.New("is replaced by another file each time that the ranks open it")

// Open is collective, and takes the arguments of os.OpenFile, which all ranks must give alike. If it fails, it has
// neither made a file nor truncated one.
func Open(parent *core.Comm, call, name string, flag int, perm fs.FileMode) (*File, error) {
	for opens := 1; ; opens++ {
		f, err := newFile(parent, call, name, flag)
		if err != nil {
			return nil, err
		}
		if err = f.collective(call, func(c *coll.Comm) error { return f.open(c, call, name, perm) }); err == nil {
			return f, nil
		}
		_ = f.release() // Nothing has been written.
		if !errors.Is(err, errReplaced) || opens == maxOpens {
			return nil, err
		}
	}
}

func newFile(parent *core.Comm, call, name string, flag int) (*File, error) {
	comm, err := parent.ForFile(call)
	if err != nil {
		return nil, err
	}
	return &File{comm: comm, name: name, flag: flag, ballots: make([]ballot, comm.Size())}, nil
}

func writes(flag int) bool { return flag&(os.O_WRONLY|os.O_RDWR) != 0 }

// open lets rank 0 go first. So only one rank makes the file, and a host that does not share it finds none.
func (f *File) open(c *coll.Comm, call, path string, perm fs.FileMode) error {
	// With O_APPEND, Linux would ignore the offset of every write.
	flag := f.flag &^ (os.O_APPEND | os.O_TRUNC | os.O_CREATE | os.O_EXCL)
	v, made := vote{terms: fmt.Sprintf("calls %s on %q with the flags %#x", call, f.name, f.flag)}, false
	if c.Rank() == 0 {
		made, v.failure = f.lead(path, flag, perm)
		_, params := f.comm.Job()
		v.values = opening{identify(f.os), aggregators.In(params), bufferSize.In(params)}.values()
	}
	nodes := nodesOf(c)
	ballots, err := f.vote(c, v)
	if err == nil {
		first := openingOf(ballots[0].Values)
		f.openSize, f.stripes = int64(first.size), newStripes(nodes, first.aggregators, first.bufferSize)
		if c.Rank() != 0 {
			err = f.follow(path, flag, first.identity)
		}
		if err = cmp.Or(c.Barrier(), err); err == nil && c.Rank() == 0 {
			err = f.confirm(path, made, perm)
		}
		err = f.agree(c, err)
	}
	if err != nil {
		if made {
			_ = os.Remove(path) // The first error says more.
		}
		return cmp.Or(err, c.Barrier()) // No rank returns while the name is still there.
	}
	f.oneNode = slices.Min(nodes) == slices.Max(nodes)
	shares := slices.Contains(slices.Delete(nodes, c.Rank(), c.Rank()+1), c.Env().Node(c.Env().Rank()))
	f.maps.Store(isLocal(f.os))
	f.overwrites = shares && flag == os.O_RDWR // A flag such as O_SYNC binds only write calls.
	if f.flag&os.O_TRUNC != 0 && f.openSize > 0 {
		return f.truncate(c, 0)
	}
	return nil
}

// ownerAccess lets the other ranks open a file that rank 0 has made, whatever mode it is to have.
const ownerAccess fs.FileMode = 0o600

// lead opens the file on rank 0, and reports whether it has made the name.
func (f *File) lead(path string, flag int, perm fs.FileMode) (made bool, err error) {
	if f.flag&os.O_CREATE != 0 {
		f.os, err = os.OpenFile(path, flag|os.O_CREATE|os.O_EXCL, perm|ownerAccess)
		if !errors.Is(err, fs.ErrExist) || f.flag&os.O_EXCL != 0 {
			return err == nil, err
		}
		flag |= os.O_CREATE // The name may be a link to a file that is yet to be made.
	}
	return false, f.openPath(path, flag, perm)
}

// confirm runs on rank 0 once the others have opened the file. If the name still leads to this rank's, none of
// them has found a newer one, which could pass for a copy.
func (f *File) confirm(path string, made bool, perm fs.FileMode) error {
	own, err := f.os.Stat()
	if err != nil {
		return err
	}
	if extra := ownerAccess &^ perm; made && extra != 0 {
		_ = f.os.Chmod(own.Mode() &^ extra) // Some file systems have no modes.
	}
	if named, err := os.Stat(path); !made && (err != nil || inode(named) != inode(own)) {
		return fmt.Errorf("%s %w", path, errReplaced)
	}
	return nil
}

// openPath looks before it opens, as opening a pipe would wait for its other end.
func (f *File) openPath(path string, flag int, perm fs.FileMode) (err error) {
	if info, err := os.Stat(path); err == nil && info.Mode()&(fs.ModeDir|fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return notRegular(path, info)
	}
	f.os, err = os.OpenFile(path, flag, perm)
	return err
}

func notRegular(path string, info fs.FileInfo) error {
	if info.IsDir() {
		return fmt.Errorf("%s is not a regular file: it %w", path, syscall.EISDIR)
	}
	return fmt.Errorf("%w: %s is not a regular file, so the ranks cannot each take a part of it", core.ErrArg, path)
}

const sharingAdvice = "keep the file on a file system that all hosts share"

// follow opens the file that rank 0 has open.
func (f *File) follow(path string, flag int, first identity) error {
	switch err := f.openPath(path, flag, 0); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w, though rank 0 has it open; %s", f.locate(err), sharingAdvice)
	case err == nil && !identify(f.os).passesFor(first, writes(flag)):
		return fmt.Errorf("%w: %s is another file here than on rank 0; %s", core.ErrArg, f.name, sharingAdvice)
	default:
		return err
	}
}

// An identity tells files of one name apart. It is zero for a device.
type identity struct{ inode, size, modified int }

func identify(file *os.File) identity {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return identity{}
	}
	return identity{inode(info), int(info.Size()), int(info.ModTime().UnixNano())}
}

func inode(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Ino) }

// passesFor allows for file systems that number a file differently on each host, and for ranks that read local copies.
func (id identity) passesFor(other identity, writes bool) bool {
	return id.inode == other.inode || id.size == other.size && (!writes || id.modified == other.modified)
}

// An opening is what rank 0 tells the others. They take its parameters, so all compute the same plans.
type opening struct {
	identity
	aggregators, bufferSize int
}

func (o opening) values() values {
	return values{o.inode, o.size, o.modified, o.aggregators, o.bufferSize}
}
func openingOf(v values) opening { return opening{identity{v[0], v[1], v[2]}, v[3], v[4]} }

func nodesOf(c *coll.Comm) []int {
	nodes := make([]int, c.Size())
	for rank, process := range c.WorldRanks() {
		nodes[rank] = c.Env().Node(process)
	}
	return nodes
}
