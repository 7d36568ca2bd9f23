package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/launcher/output"
	"github.com/starling-mpi/starling/internal/text/spelling"
	"github.com/starling-mpi/starling/internal/text/words"
)

// eachDirective reads the list that --output, --display and --runtime-options take: WORD[=VALUE], with commas
// between them. It gives do each word's keyword among choices.
func eachDirective(text, choices string, do func(keyword, value string) error) error {
	items := list(text)
	if len(items) == 0 {
		return errEmpty
	}
	for _, item := range items {
		word, value, _ := strings.Cut(item, "=")
		keyword, err := spelling.Keyword("directive", strings.TrimSpace(word), choices)
		if err == nil {
			err = do(keyword, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func setDisplay(p *parser, values []string) error {
	const choices = "allocation, map, map-devel, bindings, topo, cpus, allocation-devel, parseable, parsable"
	return eachDirective(strings.ReplaceAll(values[0], ":", ","), choices, func(keyword, value string) error {
		switch keyword {
		case "allocation", "allocation-devel":
			p.DisplayAllocation = true
		case "map", "map-devel":
			p.DisplayMap = true
		case "bindings":
			p.Rules.ReportBindings = true
		case "topo", "cpus":
			p.DisplayCPUs, p.DisplayHosts = true, append(p.DisplayHosts, strings.FieldsFunc(value, func(r rune) bool { return r == ';' })...)
		default:
			return errors.New("displays in XML are not supported; drop :" + keyword)
		}
		return nil
	})
}

const outputQualifiers = "nocopy, raw, nojobid, copy"

func setOutput(p *parser, values []string) error {
	const choices = "tag, tag-detailed, tag-fullname, rank, timestamp, xml, merge-stderr-to-stdout, directory, filename, " + outputQualifiers
	var items []string
	for _, item := range list(values[0]) {
		if word, path, found := strings.Cut(item, "="); found {
			items = append(items, word+"="+p.cutQualifiers(path))
		} else {
			items = append(items, strings.ReplaceAll(item, ":", ","))
		}
	}
	return eachDirective(strings.Join(items, ","), choices, func(keyword, value string) error {
		o := &p.Output
		switch keyword {
		case "tag":
			o.Tag = true
		case "tag-detailed":
			o.Tag, o.TagStyle = true, output.DetailedTag
		case "tag-fullname":
			o.Tag, o.TagStyle = true, output.FullNameTag
		case "rank":
			o.Tag, o.TagStyle = true, output.RankTag
		case "timestamp":
			o.Timestamp = true
		case "xml":
			return errors.New("output in XML is not supported; --tag-output marks each line with its rank")
		case "merge-stderr-to-stdout":
			o.Merge = true
		case "directory":
			return p.setFiles(value, "")
		case "filename":
			return p.setFiles("", value)
		default:
			p.qualifyOutput(keyword)
		}
		return nil
	})
}

func setOutputDir(p *parser, values []string) error {
	return p.setFiles(p.cutQualifiers(values[0]), "")
}

func (p *parser) setFiles(dir, file string) error {
	if p.Output.Dir, p.Output.File = dir, file; dir+file == "" {
		return errEmpty
	}
	return nil
}

// cutQualifiers takes the qualifiers off the end of PATH:A,B or PATH:A:B. Any other colon is part of the path.
func (p *parser) cutQualifiers(path string) string {
	i := strings.LastIndexByte(path, ':')
	if i < 0 {
		return path
	}
	var keywords []string
	for word := range strings.SplitSeq(path[i+1:], ",") {
		keyword, err := spelling.Keyword("qualifier", word, outputQualifiers)
		if err != nil {
			return path
		}
		keywords = append(keywords, keyword)
	}
	path = p.cutQualifiers(path[:i])
	for _, keyword := range keywords {
		p.qualifyOutput(keyword)
	}
	return path
}

func (p *parser) qualifyOutput(keyword string) {
	switch keyword {
	case "raw":
		p.Output.Raw = true
	case "nojobid":
		p.Output.NoJobID = true
	default:
		p.Output.NoCopy = keyword == "nocopy"
	}
}

var (
	errRecovery = errors.New("recovery from a failure is not supported; a failed rank ends the job")
	errDebugger = errors.New("attaching a debugger is not supported; start it as the program, or use --timeout with --get-stack-traces")
)

func setRuntimeOptions(p *parser, values []string) error {
	const choices = "error-nonzero-status, abort-nonzero-status, donotlaunch, show-progress, notifyerrors, recoverable, autorestart, continuous, " +
		"max-restarts, exec-agent, default-exec-agent, stop-on-exec, stop-in-init, stop-in-app, timeout, spawn-timeout, report-state-on-timeout, " +
		"get-stack-traces, report-child-jobs-separately, aggregate-help-messages, fwd-environment, output-proctable"
	return eachDirective(values[0], choices, func(keyword, value string) (err error) {
		switch keyword {
		case "timeout":
			return setTimeout(p, []string{value})
		case "spawn-timeout":
			return setSpawnTimeout(p, []string{value})
		case "exec-agent", "default-exec-agent":
			p.ExecAgent, err = words.SplitLine(value)
			return err
		case "output-proctable":
			return errDebugger
		}
		on, err := parseSwitch(value)
		if err != nil {
			return fmt.Errorf("%s: %w", keyword, err)
		}
		return p.switchRuntimeOption(keyword, on)
	})
}

func (p *parser) switchRuntimeOption(keyword string, on bool) error {
	switch keyword {
	case "error-nonzero-status", "abort-nonzero-status":
		return addParam(p, []string{"orte_abort_on_non_zero_status", strconv.FormatBool(on)})
	case "aggregate-help-messages":
		return addParam(p, []string{"orte_base_help_aggregate", strconv.FormatBool(on)})
	case "donotlaunch":
		p.Rules.DryRun = on
	case "report-state-on-timeout":
		p.ReportState = on
	case "get-stack-traces":
		p.StackTraces = on
	case "fwd-environment":
		p.ForwardEnv = on
	case "notifyerrors", "recoverable", "autorestart", "continuous", "max-restarts":
		if on {
			return errRecovery
		}
	case "stop-on-exec", "stop-in-init", "stop-in-app":
		if on {
			return errDebugger
		}
	}
	return nil
}

// runtimeOption makes an option short for the runtime option of a name, with its value if it has one.
func runtimeOption(name string) setter {
	return func(p *parser, values []string) error {
		return setRuntimeOptions(p, []string{name + "=" + strings.Join(values, "")})
	}
}

// parseSwitch reads a number or the start of a word for true or false. No value at all is true.
func parseSwitch(value string) (bool, error) {
	if n, err := strconv.Atoi(value); err == nil {
		return n != 0, nil
	}
	keyword, err := spelling.Keyword("value", cmp.Or(value, "true"), "true, false, yes, no, on, off")
	return slices.Contains([]string{"true", "yes", "on"}, keyword), err
}

func setFaultTolerance(_ *parser, values []string) error {
	if on, err := parseSwitch(values[0]); on || err != nil {
		return errRecovery
	}
	return nil
}
