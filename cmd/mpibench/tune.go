package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/starling-mpi/starling/internal/text/spelling"
	"github.com/starling-mpi/starling/mpi"
)

const defaultRulesFile = "rules.toml"

// A tuner is one rank's part in mpibench tune.
type tuner struct {
	world   *mpi.Comm
	forcer  *forcer
	out     io.Writer
	largest int           // The longest buffer has this many bytes.
	batch   time.Duration // It is the shortest time that is worth measuring.
}

// tuneMain adds its component only now, so that no workload ever runs with it.
func tuneMain(args []string) {
	f := new(forcer)
	registerForcer(f.open)
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		t := tuner{world: world, forcer: f, out: os.Stdout, largest: 8 << 20, batch: 2 * time.Millisecond}
		return t.run(args)
	}, withoutRules)
}

func (t tuner) run(args []string) error {
	path, chosen, err := parseTuneArgs(args)
	if err != nil {
		return err
	}
	if t.world.Size() < 2 {
		return errors.New("tune needs at least 2 ranks: start it as you start your program, as in mpirun -np 8 mpibench tune")
	}
	if t.world.Rank() != 0 {
		t.out = io.Discard
	} else if err := checkWritable(path); err != nil {
		return fmt.Errorf("cannot write the rules: %w; name another file with -o", err)
	}
	if err := t.warmUp(t.world); err != nil {
		return err
	}
	var verdicts []verdict
	for _, c := range chosen {
		s, err := t.survey(c)
		if err != nil {
			return fmt.Errorf("tune %s: %w", c.name, err)
		}
		v := s.judge()
		v.print(t.out, t.world.Size())
		verdicts = append(verdicts, v)
	}
	if t.world.Rank() != 0 {
		return nil
	}
	return t.save(path, verdicts)
}

func (t tuner) save(path string, verdicts []verdict) error {
	if err := os.WriteFile(path, rulesFile(verdicts, t.world.Size()), 0o666); err != nil {
		return err
	}
	if !slices.ContainsFunc(verdicts, func(v verdict) bool { return v.picks != nil }) {
		fmt.Fprintf(t.out, "Keep the defaults for this job: %s has no rules.\n", path)
		return nil
	}
	fmt.Fprintf(t.out, "Wrote %s, for %d ranks placed as in this job. Give every host a copy, and run\n\n"+
		"  mpirun --mca coll_tuned_dynamic_rules_filename %s ...\n", path, t.world.Size(), shellWord(path))
	return nil
}

func shellWord(s string) string {
	if strings.ContainsAny(s, " \t\n!\"#$&'()*;<>?[\\]`{|}~") {
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	return s
}

// checkWritable fails now for what would fail after the measuring, and changes nothing.
func checkWritable(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		defer os.Remove(path)
	} else if errors.Is(err, fs.ErrExist) {
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func parseTuneArgs(args []string) (path string, chosen []*collective, err error) {
	path = defaultRulesFile
	var names []string
	for _, c := range collectives {
		names = append(names, c.name)
	}
	for ; len(args) > 0; args = args[1:] {
		i := slices.Index(names, strings.ToLower(args[0]))
		switch {
		case args[0] == "-o" && (len(args) == 1 || args[1] == ""):
			return "", nil, errors.New("-o needs the name of a file")
		case args[0] == "-o":
			args = args[1:]
			path = args[0]
		case strings.HasPrefix(args[0], "-"):
			return "", nil, fmt.Errorf("tune has no option %q, only -o FILE", args[0])
		case i < 0:
			return "", nil, fmt.Errorf("tune knows no collective %q; %s", args[0], spelling.Advice(args[0], names))
		case !slices.Contains(chosen, collectives[i]):
			chosen = append(chosen, collectives[i])
		}
	}
	if chosen == nil {
		chosen = collectives
	}
	return path, chosen, nil
}
