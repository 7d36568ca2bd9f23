package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Status returns a line of a process's status, or "" if the process has ended.
func Status(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if strings.Contains(string(text), "\nState:\tZ") {
		return ""
	}
	_, rest, _ := strings.Cut(string(text), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Parent returns 0 for a process that has none, or has ended.
func Parent(pid int) int {
	number, _ := strconv.Atoi(Status(pid, "PPid"))
	return number
}
