// Package tuned is the coll component that runs every collective over point-to-point messages.
//
// Each collective has a file with its algorithms, the names by which Open MPI's users ask for them,
// and the table that chooses among them. In their costs, p is the number of ranks and n the bytes.
//
// An algorithm is a blocking function of a call, whose transfers and scratch memory are those of [coll.Comm]. The
// trees are in tree.go, and the steps of recursive doubling and halving in cube.go.
package tuned

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

var (
	useDynamicRules = mca.Bool("coll_tuned_use_dynamic_rules", true,
		"whether forced algorithms and the rules file count").Level(6).Agreed()
	rulesFilename = mca.String("coll_tuned_dynamic_rules_filename", "",
		"file of rules that choose algorithms by ranks and bytes, in TOML or in Open MPI's form").Level(6).Agreed()
)

func init() {
	coll.Register(coll.Component{Name: "tuned", Priority: 30, Always: true, Open: open,
		Help: "every collective over point-to-point messages, with algorithms chosen by a table"})
}

// algorithmSets lists the collectives that have a choice of algorithms.
var algorithmSets = []*algorithmSet{
	allgather.algorithmSet, allgatherv.algorithmSet, allreduce.algorithmSet, alltoall.algorithmSet, alltoallv.algorithmSet, barrier.algorithmSet, bcast.algorithmSet,
	exscan.algorithmSet, gather.algorithmSet, reduce.algorithmSet, reduceScatter.algorithmSet, reduceScatterBlock.algorithmSet, scan.algorithmSet, scatter.algorithmSet,
}

// digestKey is where rank 0 puts the digest of its rules file.
const digestKey = "coll.tuned.rules"

type module struct {
	env       job.Env
	tables    ruleSet // Each table has the forced algorithm, then the file's rules, then the defaults.
	userRules ruleSet // These are the tables without the defaults.

	path   string
	digest []byte // It hashes the file's rules, and is nil if there is no file.
}

func open(env job.Env, params *mca.Params) (coll.Module, error) {
	p := &module{env: env}
	if useDynamicRules.In(params) {
		if err := p.readUserRules(params); err != nil {
			return nil, err
		}
	}
	// Equal blocks are a case of ReduceScatter, and follow its rules unless they have their own.
	if len(p.userRules[reduceScatterBlock.id]) == 0 {
		p.userRules[reduceScatterBlock.id] = p.userRules[reduceScatter.id]
	}
	for _, set := range algorithmSets {
		if p.tables[set.id] = set.defaults; len(p.userRules[set.id]) > 0 {
			p.tables[set.id] = slices.Concat(p.userRules[set.id], set.defaults)
		}
	}
	return p, nil
}

func (p *module) readUserRules(params *mca.Params) (err error) {
	var fromFile ruleSet
	if p.path = rulesFilename.In(params); p.path != "" {
		if fromFile, err = readRules(p.path); err != nil {
			return fmt.Errorf("%s (%s): %w", rulesFilename.Name(), rulesFilename.Source(params), err)
		}
		hash := fnv.New64a()
		fmt.Fprint(hash, fromFile)
		p.digest = hash.Sum(nil)
		if p.env.Rank() == 0 {
			p.env.Put(digestKey, p.digest)
		}
	}
	for _, set := range algorithmSets {
		p.userRules[set.id] = append(set.forced(params), fromFile[set.id]...)
	}
	return nil
}

// Start checks that the ranks have read the same rules, since one name can be several hosts' files.
func (p *module) Start() error {
	if p.digest == nil || p.env.Rank() == 0 {
		return nil
	}
	digest, err := p.env.Get(0, digestKey)
	if err != nil {
		return fmt.Errorf("cannot compare %s with rank 0's: %w", p.path, err)
	}
	if !bytes.Equal(digest, p.digest) {
		return fmt.Errorf("%w: %s has other rules for rank %d on %s than for rank 0 on %s; give all hosts the same file",
			job.ErrMismatch, p.path, p.env.Rank(), p.env.Host(p.env.Rank()), p.env.Host(0))
	}
	return nil
}

// Concurrent holds, as a context keeps only memory from one call to the next.
func (*module) Concurrent() {}

// Claim takes the calls that fit a user's rule. It costs nothing on a communicator that none fits.
func (p *module) Claim(c *coll.Comm) coll.Context {
	for _, table := range &p.userRules {
		if len(table) > 0 && slices.ContainsFunc(table, func(r rule) bool { return r.ranks.holds(c.Size()) }) {
			return &communicator{tables: &p.userRules, userOnly: true, call: call{Comm: c}}
		}
	}
	return nil
}

func (p *module) NewContext(c *coll.Comm) coll.Context {
	m := &communicator{tables: &p.tables, call: call{Comm: c}}
	if c.SharesCores() {
		m.conditions = sharedCores
	}
	return m
}
