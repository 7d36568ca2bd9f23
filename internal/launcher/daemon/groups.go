package daemon

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// guardScript outlives a launcher that is killed outright. It kills the process groups that it was
// last told of, and then the processes that carry the mark, again in case they were forking. A shell
// starts in a millisecond and is on every host, whatever program is launching. Without one, the
// kernel still kills the ranks, but not their children.
const guardScript = `trap '' HUP INT TERM USR1 USR2 ALRM
groups=
while read -r change group; do
	eval "live$group=$change"
	[ "$change" = 1 ] && groups="$groups $group"
done
for group in $groups; do eval "[ \$live$group = 1 ]" && kill -s KILL -- "-$group"; done
for round in 1 2 3; do
	for file in $(printf '%s\n' /proc/[0-9]*/limits | xargs grep -ls "^Max file locks  *$2 "); do
		file=${file#/proc/}
		kill -s KILL "${file%/limits}"
	done
done
[ -z "$1" ] || rm -rf -- "$1"`

// self stands for this process where a mark is read or put.
const self = 0

// groups holds the processes of a host's ranks. Each rank leads a process group, which its children
// inherit, and those that leave it are known by the mark. A group is forgotten once it is empty,
// because its number can then be reused. A nil *groups is empty.
type groups struct {
	mark     mark
	guard    *os.File // It is the guard's stdin, or nil if there is no guard.
	guardPID int

	mu   sync.Mutex
	live map[int]bool
}

// guardGroups starts the guard, which also removes scratch, unless that is empty.
func guardGroups(m mark, scratch string) *groups {
	g := &groups{live: map[int]bool{}, mark: m}
	var ends descriptorPairs
	defer closeAll(&ends.theirs)
	pipe, stdin := ends.pipeTo()
	null := ends.nothing()
	if ends.err == nil {
		g.guardPID, ends.err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", guardScript, "guard", scratch, m.pattern()},
			&syscall.ProcAttr{Env: []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}, Dir: "/",
				Files: []uintptr{stdin, null, null}, Sys: &syscall.SysProcAttr{Setpgid: true}})
	}
	if ends.err != nil {
		closeAll(&ends.ours)
	} else {
		g.guard = pipe
	}
	return g
}

func (g *groups) add(leader int) {
	g.mark.put(leader)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.live[leader] = true
	fmt.Fprintln(g.guard, 1, leader)
}

func (g *groups) forgetIfEmpty(group int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if syscall.Kill(-group, 0) == nil {
		return false
	}
	delete(g.live, group)
	fmt.Fprintln(g.guard, 0, group)
	return true
}

// members lists the ranks and all that they have started, as far as the system tells.
func (g *groups) members() []int {
	g.mu.Lock()
	leaders := slices.Collect(maps.Keys(g.live))
	g.mu.Unlock()
	return withDescendants(append(leaders, g.mark.processes()...)...)
}

// signal sends sig once to each process but the spared ones, and reports whether it found any outside
// the groups. To spare a leader is to leave its group to be signalled one by one.
func (g *groups) signal(sig syscall.Signal, spared func(pid int) bool) (strays bool) {
	if g == nil {
		return false
	}
	members := g.members() // List them before any is orphaned.
	g.mu.Lock()
	defer g.mu.Unlock()
	for group := range g.live {
		if !spared(group) {
			_ = syscall.Kill(-group, sig) // It fails if the group has just emptied.
		}
	}
	for _, pid := range members {
		if group, err := syscall.Getpgid(pid); err == nil && !spared(pid) && (!g.live[group] || spared(group)) {
			strays = syscall.Kill(pid, sig) == nil || strays
		}
	}
	return strays
}

func nobody(int) bool { return false }

// detached reports whether a process has a session of its own, as a daemon does.
func detached(pid int) bool {
	theirs, err := unix.Getsid(pid)
	ours, _ := unix.Getsid(0) // It cannot fail for the caller.
	return err == nil && theirs != ours
}

// kill looks again while it finds processes outside the groups, which may have been forking.
func (g *groups) kill(spared func(pid int) bool) {
	for round := 0; round < 3 && g.signal(syscall.SIGKILL, spared); round++ {
		continue
	}
}

// close ends the guard, after the groups have been killed.
func (g *groups) close() {
	if g == nil || g.guard == nil {
		return
	}
	_ = syscall.Kill(g.guardPID, syscall.SIGKILL) // It is our child, and not yet awaited.
	await(g.guardPID)
	g.guard.Close()
}
