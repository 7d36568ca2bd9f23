package core

import (
	"os"

	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/mca"
)

// An Option changes how a rank joins its job.
type Option interface{ apply(*config) }

type config struct {
	sources mca.Sources
	member  jobenv.Member // If it is zero, the rank looks for a launcher.
}

type paramOption mca.Setting

func (o paramOption) apply(c *config) { c.sources.Program = append(c.sources.Program, mca.Setting(o)) }

// WithParam sets an MCA parameter, above files and below the environment and the command line.
func WithParam(name, value string) Option { return paramOption{Name: name, Value: value} }

type memberOption jobenv.Member

func (o memberOption) apply(c *config) { c.member = jobenv.Member(o) }

// WithMember gives the rank its place in a job, so that it needs no launcher.
func WithMember(member jobenv.Member) Option { return memberOption(member) }

func configure(opts []Option) config {
	c := config{sources: mca.Sources{Environ: os.Environ()}}
	for _, o := range opts {
		if o != nil {
			o.apply(&c)
		}
	}
	return c
}

// LoadParams returns the parameters that a rank with these options would have.
func LoadParams(opts ...Option) (*mca.Params, error) { return mca.Load(configure(opts).sources) }
