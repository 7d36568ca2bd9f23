package plm

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/text/words"
	"github.com/starling-mpi/starling/mca"
)

var (
	agents = mca.String("plm_ssh_agent", "ssh : rsh",
		"the remote shell, with any arguments; of several that are separated by colons, the first one found").
		Alias("orte_rsh_agent").Level(2).Check(checkWords)
	agentArgs   = mca.String("plm_ssh_args", "", "further arguments for the remote shell").Level(2).Check(checkWords)
	keepDomains = mca.Bool("orte_keep_fqdn_hostnames", true,
		"give the remote shell each host's name as it was written; if false, without its domain").
		Alias("prte_keep_fqdn_hostnames")
)

func init() {
	Framework.Register(mca.Component[Factory]{
		Name: "ssh", Aliases: []string{"rsh"}, Priority: 10, Help: "logs in to each host with a remote shell", Open: openSSH,
	})
}

type ssh struct {
	agent, environ []string
	keepDomains    bool
}

func openSSH(params *mca.Params, environ []string) (Method, error) {
	agent, err := findAgent(agents.In(params))
	if err != nil {
		return nil, err
	}
	extra, err := words.Split(agentArgs.In(params))
	agent = append(agent, extra...)
	if filepath.Base(agent[0]) == "ssh" {
		// No prompt can be answered, and a terminal would alter the stream. These come last because
		// ssh keeps the first value of an option.
		agent = append(agent, "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=60")
	}
	return ssh{agent, environ, keepDomains.In(params)}, err
}

func findAgent(choices string) ([]string, error) {
	args, err := words.Split(choices)
	if err != nil {
		return nil, err
	}
	if len(args) == 1 && !strings.Contains(choices, "/") { // The form ssh:rsh has no spaces.
		args = strings.Fields(strings.ReplaceAll(args[0], ":", " : "))
	}
	for len(args) > 0 {
		end := slices.Index(args, ":")
		if end < 0 {
			end = len(args)
		}
		if _, err := exec.LookPath(args[0]); err == nil && end > 0 {
			return args[:end:end], nil
		}
		args = args[min(end+1, len(args)):]
	}
	return nil, fmt.Errorf("%w: found no remote shell %q; install one or set %s", mca.ErrUnavailable, choices, agents.Name())
}

func (s ssh) Command(host Host, argv []string) (*exec.Cmd, error) {
	target := host.Name
	if !s.keepDomains && net.ParseIP(target) == nil {
		target, _, _ = strings.Cut(target, ".")
	}
	if host.User != "" {
		target = host.User + "@" + target
	}
	if target == "" || target[0] == '-' {
		return nil, fmt.Errorf("%q is not a host's name", target)
	}
	args := append(slices.Clone(s.agent), target)
	if host.Port != 0 {
		args = append(args, "-p", strconv.Itoa(host.Port))
	}
	return command(append(args, quote(argv)), s.environ), nil
}

// quote joins words so that a login shell splits them again as they were.
func quote(args []string) string {
	quoted := make([]string, len(args))
	for i, word := range args {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func checkWords(text string) error {
	_, err := words.Split(text)
	return err
}
