package node

import (
	"fmt"
	"os"
	"sync"
	"syscall"
)

// guardScript outlives a launcher that is killed outright, and kills the process groups that it
// was last told of. A shell starts in a millisecond and is on every host, whatever program is
// launching. Without one, the kernel still kills the ranks, but not their children.
const guardScript = `trap '' HUP INT TERM
groups=
while read -r change group; do
	eval "live$group=$change"
	[ "$change" = 1 ] && groups="$groups $group"
done
for group in $groups; do eval "[ \$live$group = 1 ]" && kill -s KILL -- "-$group"; done
[ -z "$1" ] || rm -rf -- "$1"`

// groups holds the process groups of a host's ranks. Each rank leads one, which its children
// inherit. A group is forgotten once it is empty, because its number can then be reused.
// A nil *groups is empty.
type groups struct {
	mu       sync.Mutex
	live     map[int]bool
	guard    *os.File // its stdin; nil if there is no guard
	guardPID int
}

// guardGroups starts the guard, which also removes scratch, unless that is empty.
func guardGroups(scratch string) *groups {
	g := &groups{live: map[int]bool{}}
	var ends plumbing
	defer closeAll(&ends.theirs)
	pipe, stdin := ends.pipeTo()
	null := ends.nothing()
	if ends.err == nil {
		g.guardPID, ends.err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", guardScript, "mpirun-guard", scratch},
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

func (g *groups) add(group int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.addLocked(group)
}

func (g *groups) addLocked(group int) {
	g.live[group] = true
	fmt.Fprintln(g.guard, 1, group)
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

func (g *groups) signal(sig syscall.Signal) {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for group := range g.live {
		_ = syscall.Kill(-group, sig) // fails if the group has just emptied
	}
}

// adoptStrays adds the groups that the ranks' descendants have founded, as timeout and setsid do.
// It is for the moment before they are killed.
func (g *groups) adoptStrays() {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	var family []int
	for leader := range g.live {
		family = append(family, children(leader)...)
	}
	for i := 0; i < len(family); i++ {
		pid := family[i]
		if g.live[pid] {
			continue // its children are listed already
		}
		if group, err := syscall.Getpgid(pid); err == nil && group == pid {
			g.addLocked(group)
		}
		family = append(family, children(pid)...)
	}
}

// close dismisses the guard, after the groups have been killed.
func (g *groups) close() {
	if g == nil || g.guard == nil {
		return
	}
	_ = syscall.Kill(g.guardPID, syscall.SIGKILL) // it is our child, and not yet awaited
	await(g.guardPID)
	g.guard.Close()
}
