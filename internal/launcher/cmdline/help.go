package cmdline

import (
	"fmt"
	"strings"
)

const examples = `Usage: %[1]s [options] PROGRAM [arguments] [: [options] PROGRAM [arguments]]...

  %[1]s -np 4 ./solver input.dat            four ranks on this machine
  %[1]s -np 4 ./examples/heat               build a Go package or file, then run it
  %[1]s -H a:8,b:8 -x DEBUG=1 ./solver      sixteen ranks on two hosts, over ssh
  %[1]s --mca plm fork -H a:2,b:2 ./solver  two pretend hosts on this machine
  %[1]s -np 1 ./master : -np 7 ./worker     two programs in one job
`

const notes = `
A LEVEL is hwthread, core, l1cache, l2cache, l3cache, numa or package (socket).
Options take one dash or two, and =VALUE. Open MPI's other spellings work too; see docs/mpirun.md.
`

// Help returns the text of --help for a command of this name.
func Help(command string) string {
	var b strings.Builder
	fmt.Fprintf(&b, examples, command)
	for _, g := range groups {
		fmt.Fprintf(&b, "\n%s:\n", g.title)
		for _, o := range g.options {
			if o.help != "" {
				fmt.Fprintf(&b, "  %-26s %s\n", o.usage(), o.help)
			}
		}
	}
	return b.String() + notes
}

// usage shows an option's main name, its one-letter name if it has one, and its values.
func (o *option) usage() string {
	names := strings.Fields(o.names)
	usage := dashed(names[0])
	if len(names) > 1 && len(names[1]) == 1 {
		usage += ", " + dashed(names[1])
	}
	if o.optional() {
		return usage
	}
	return usage + " " + o.values
}

// Accepted returns each spelling of each option that is not refused, with a VALUE for each that it takes.
func Accepted() (spellings []string) {
	for _, o := range options {
		for name := range strings.FieldsSeq(o.names) {
			if o.optional() {
				spellings = append(spellings, dashed(name))
			} else if o.instead == "" {
				spellings = append(spellings, dashed(name)+strings.Repeat(" VALUE", len(strings.Fields(o.values))))
			}
		}
	}
	return spellings
}
